// What the shared launch logic asks of a driver, seen from a driver that only keeps a record.
#include <gmock/gmock.h>

#include "backends/gpu/gpu_backend.h"
#include "backends/gpu/layout.h"
#include "melisma/decoding_ops.h"

namespace melisma::gpu {
namespace {

using testing::ElementsAre;
using Record = std::vector<std::string>;

class RecordingDriver final : public Driver {
 public:
  explicit RecordingDriver(Record& record) : record_(record) {}

  DeviceInfo info() const override { return {"recorder", ""}; }
  int64_t free_bytes() const override { return 0; }
  std::unique_ptr<Memory> allocate(size_t) override {
    record_.emplace_back("allocate");
    return std::make_unique<Memory>();
  }
  void write(std::span<const std::byte>, Memory&, size_t) override {
    record_.emplace_back("write");
  }
  void read(Memory&, size_t, std::span<std::byte>) override { record_.emplace_back("read"); }
  void launch(const Launch& launch) override { record_.emplace_back(launch.kernel.name); }
  void synchronize() override { record_.emplace_back("synchronize"); }

 private:
  Record& record_;
};

class Launches : public testing::Test {
 protected:
  Tensor make(const Shape& shape, DType dtype = DType::f32) const {
    return Tensor::empty(device_, shape, dtype);
  }

  Record record_of(const std::function<void()>& action) {
    record_.clear();
    action();
    return record_;
  }

 private:
  Record record_;
  Device device_{make_backend(std::make_unique<RecordingDriver>(record_))};
};

TEST_F(Launches, AChainUploadsItsMelBankOnceAndThenOnlyLaunches) {
  const Tensor samples = make({16000});
  const Tensor power = make({201, 101});
  const Tensor mel = make({80, 101});
  const Tensor hidden = make({101, 64}, DType::f16);
  const Tensor attended = make({101, 1, 64});
  const ops::PackedWeights filters = ops::pack(make({64, 80, 3}), ops::Precision::int8);
  const auto chain = [&] {
    ops::spectrogram(samples, power, {.window_length = 400, .window_step = 160});
    ops::mel_filter_bank(power, mel, {.nfilter = 80, .sample_rate = 16000});
    ops::to_decibels(mel, mel, {.top_db = 80});
    ops::conv1d(mel.unsqueeze(0), filters, hidden.transpose(0, 1).unsqueeze(0), {.padding = 1});
    const Tensor heads = hidden.unsqueeze(1);
    ops::attention(heads, heads, heads, attended);
  };
  EXPECT_THAT(record_of(chain), testing::Contains("write").Times(1));
  EXPECT_THAT(record_of(chain), ElementsAre("spectrum_table", "spectrogram", "mel_filter_bank",
                                            "largest", "to_decibels", "convolve", "attention"));
}

TEST_F(Launches, ARaggedMelBatchIsOneLaunch) {
  std::vector<Tensor> xs;
  std::vector<Tensor> outs;
  for (int frames = 1; frames <= kSlots; ++frames) {
    xs.push_back(make({17, frames}));
    outs.push_back(make({4, frames}));
  }
  EXPECT_THAT(record_of([&] { ops::mel_filter_bank(xs, outs, {.nfilter = 4}); }),
              ElementsAre("allocate", "write", "mel_filter_bank"));
}

TEST_F(Launches, AddNIsOnePassWhileItsInputsCanBeBound) {
  const Tensor out = make({3, 4});
  const std::vector<Tensor> inputs(kSlots, make({4}));
  EXPECT_THAT(record_of([&] { ops::add_n(inputs, out); }), ElementsAre("sum_quads"));
}

TEST_F(Launches, KeysAreSplitOnlyWhileTheBatchIsSmall) {
  const ops::AttentionMemory memory =
      ops::make_memory(make({1}).device(), 64, 20, 1500, ops::Precision::f16);
  const auto attend = [&](int64_t rows) {
    const Tensor q = make({rows, 20, 64});
    const Tensor slots = make({rows}, DType::i32);
    const Tensor out = make(q.shape());
    return record_of([&] { ops::memory_attention(q, memory, slots, out); });
  };
  EXPECT_THAT(attend(1), ElementsAre("allocate", "memory_attention", "merge_shares"));
  EXPECT_THAT(attend(64), ElementsAre("memory_attention"));
}

TEST_F(Launches, ATensorMayHaveMoreElementsThanAnIndexHolds) {
  const Tensor rows = make({5, int64_t{1} << 30});
  EXPECT_THAT(record_of([&] { ops::tanh(rows, rows); }), ElementsAre("sum_quads"));
  const Tensor flat = rows.reshape({rows.count()});
  EXPECT_THAT([&] { ops::tanh(flat, flat); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("up to 2000000000")));
}

TEST_F(Launches, ABiasCollapsesToOneTiledAxis) {
  const auto [space, views] = collapse({make({2, 1500, 384}), make({1, 1, 384})}, 0);
  EXPECT_EQ(space.rank, 1);
  EXPECT_EQ(space.extents[0].value, 2 * 1500 * 384);
  EXPECT_EQ(views[1].periods[0], 384);
}

TEST(Divisor, IsExactAtTheLargestIndices) {
  for (const int64_t value : {1, 2, 3, 7, 1500, 65535, 65537, (1 << 30) + 1, 2'000'000'000}) {
    const Divisor divisor = divisor_of(value);
    const int64_t multiple = INT32_MAX / value * value;
    for (const int64_t index : {value - 1, value, multiple - 1, multiple, int64_t{INT32_MAX}}) {
      EXPECT_EQ(index * divisor.multiplier >> divisor.shift, index / value) << value;
    }
  }
}

}  // namespace
}  // namespace melisma::gpu
