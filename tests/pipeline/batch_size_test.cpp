// The batch size on a device with little memory.
#include <gmock/gmock.h>

#include "check/intercepted_cpu.h"
#include "models/recogniser.h"
#include "pipeline/setups.h"

namespace melisma::test {
namespace {

class SmallDevice final : public check::InterceptedCpu {
 public:
  SmallDevice()
      : InterceptedCpu({"small", ""}, true,
                       [](const calls::Call& call, Backend& cpu) { cpu.run(call); }) {}

  BackendTraits traits() const override { return {.batch_bytes = free_bytes, .is_host = true}; }

  std::shared_ptr<Buffer> allocate(const Device& device, size_t size) override {
    const auto bytes = static_cast<int64_t>(size);
    if (bytes > free_bytes) {
      ++refusals;
      throw OutOfMemory("out of memory");
    }
    free_bytes -= bytes;
    const std::shared_ptr<Buffer> buffer = InterceptedCpu::allocate(device, size);
    return {buffer.get(), [this, buffer, bytes](Buffer*) { free_bytes += bytes; }};
  }

  std::atomic<int64_t> free_bytes = int64_t{1} << 40;
  std::atomic<int> refusals = 0;
};

class BatchSize : public testing::Test {
 protected:
  Transcript transcribe(Transcriber& transcriber) const {
    TranscribeOptions options = brief_options(Mode::batched);
    options.fold_padding = true;
    return transcriber.transcribe(synthetic_waveform(kSampleRate / 2), options);
  }

  const std::shared_ptr<SmallDevice> device = std::make_shared<SmallDevice>();
  const Model model = Model::load(random_model_path(), Device(device), ops::Precision::f32);
  const int64_t window_bytes = model.recogniser().bytes_per_window(1);
};

TEST_F(BatchSize, FollowsFreeMemory) {
  device->free_bytes = 7 * window_bytes;
  EXPECT_EQ(Transcriber(model).batch_size(), 7);
  device->free_bytes = 0;
  EXPECT_EQ(Transcriber(model).batch_size(), 1);
}

TEST_F(BatchSize, ShrinksToWhatFitsAndGivesTheSameResult) {
  Transcriber roomy(model, 1);
  const Transcript expected = transcribe(roomy);
  device->free_bytes = 20 * window_bytes;
  Transcriber cramped(model, 64);
  EXPECT_EQ(tokens_of(transcribe(cramped)), tokens_of(expected));
  EXPECT_EQ(cramped.batch_size(), 8);
}

TEST_F(BatchSize, GrowsBackOnceThereIsRoom) {
  device->free_bytes = 20 * window_bytes;
  Transcriber transcriber(model, 64);
  const Transcript expected = transcribe(transcriber);
  ASSERT_EQ(transcriber.batch_size(), 8);
  device->free_bytes += 1000 * window_bytes;
  for (int i = 0; i < 4; ++i) EXPECT_EQ(tokens_of(transcribe(transcriber)), tokens_of(expected));
  EXPECT_EQ(transcriber.batch_size(), 64);
}

TEST_F(BatchSize, IsSeldomTriedAgainWhileThereIsNoRoom) {
  device->free_bytes = 12 * window_bytes;
  Transcriber transcriber(model, 8);
  for (int i = 0; i < 20; ++i) transcribe(transcriber);
  EXPECT_EQ(transcriber.batch_size(), 4);
  EXPECT_EQ(device->refusals, 3);  // At the first window, the fifth and the thirteenth.
}

TEST_F(BatchSize, IsAnErrorWhileNotOneWindowFits) {
  Transcriber transcriber(model, 4);
  device->free_bytes = window_bytes;
  EXPECT_THAT([&] { transcribe(transcriber); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("small: no room to decode")));
  device->free_bytes += 100 * window_bytes;
  EXPECT_FALSE(transcribe(transcriber).segments.empty());
  EXPECT_EQ(transcriber.batch_size(), 4);
}

}  // namespace
}  // namespace melisma::test
