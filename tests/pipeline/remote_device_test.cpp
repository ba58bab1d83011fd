// What the host does to keep a GPU busy must change no result. The CPU's kernels stand in for the
// GPU's, since their bits do not depend on the batch.
#include <gmock/gmock.h>

#include <future>

#include "check/intercepted_cpu.h"
#include "melisma/stream.h"
#include "models/recogniser.h"
#include "pipeline/setups.h"
#include "support/random_parakeet.h"

namespace melisma::test {
namespace {

using ops::Precision;

class RemoteCpu final : public check::InterceptedCpu {
 public:
  RemoteCpu()
      : InterceptedCpu({"remote", ""}, true,
                       [](const calls::Call& call, Backend& cpu) { cpu.run(call); }) {}

  BackendTraits traits() const override {
    return {.saturating_rows = 4500, .batch_bytes = batch_bytes, .captures = true};
  }

  int64_t batch_bytes = int64_t{1} << 34;
};

class RemoteDevice : public testing::Test {
 protected:
  /// Each recording has the options of its own index, and all run at once.
  void expect_the_hosts_results(const std::filesystem::path& path,
                                const std::vector<std::vector<float>>& recordings,
                                const std::vector<TranscribeOptions>& options, int batch_size) {
    Transcriber on_host(Model::load(path, cpu(), Precision::f32));
    Transcriber remote(Model::load(path, Device(backend), Precision::f32), batch_size);
    std::vector<std::future<Transcript>> runs(recordings.size());
    for (size_t i = 0; i < runs.size(); ++i) {
      runs[i] = std::async(std::launch::async, [&, i] {
        return remote.transcribe(recordings[i], options[i % options.size()]);
      });
    }
    for (size_t i = 0; i < runs.size(); ++i) {
      SCOPED_TRACE(i);
      const Transcript got = runs[i].get();
      const Transcript expected = on_host.transcribe(recordings[i], options[i % options.size()]);
      ASSERT_FALSE(expected.segments.empty());
      ASSERT_EQ(got.text, expected.text);
      EXPECT_EQ(logprobs_of(got), logprobs_of(expected));
      EXPECT_EQ(times_of(got), times_of(expected));
      EXPECT_EQ(got.segments.back().no_speech_prob, expected.segments.back().no_speech_prob);
    }
  }

  static std::vector<std::vector<float>> noises(int count) {
    std::vector<std::vector<float>> recordings(count);
    for (int i = 0; i < count; ++i)
      recordings[i] = synthetic_waveform(kSampleRate * (2 + i) / 4, i);
    return recordings;
  }

  const std::shared_ptr<RemoteCpu> backend = std::make_shared<RemoteCpu>();
};

TEST_F(RemoteDevice, GivesTheHostsTranscriptOfRealSpeech) {
  expect_the_hosts_results(fetch_model("tiny"), {hello({0, 0.3, 0, 4, 0.1, 0, 0.5})},
                           {{.word_timestamps = true}}, 4);
}

TEST_F(RemoteDevice, MixesEveryKindOfSearchInOneBatch) {
  std::vector<TranscribeOptions> options(6, brief_options(Mode::batched));
  for (int tokens = 5; TranscribeOptions & each : options) each.max_window_tokens = tokens += 3;
  options[1].beam_size = 3;
  options[2].temperatures = {0.7};
  options[2].best_of = 2;
  options[3].mode = Mode::sequential;
  options[4].repetition_penalty = 1.3;
  options[5].initial_prompt = "abcd";
  expect_the_hosts_results(random_model_path(), noises(12), options, 5);
}

TEST_F(RemoteDevice, StopsARoundAtTheDecodersLastPosition) {
  TranscribeOptions options = brief_options(Mode::sequential);
  options.without_timestamps = true;
  options.max_window_tokens = 448;
  options.initial_prompt = "abc";
  expect_the_hosts_results(random_model_path(), noises(1), {options}, 1);
}

TEST_F(RemoteDevice, RunsParakeetWithAndWithoutHotwords) {
  const RandomParakeet network;
  std::vector<TranscribeOptions> options(3, unreviewed_options());
  options[1].hotwords = "bad cafe";
  expect_the_hosts_results(network.folder.path(), noises(7), options, 4);
}

TEST_F(RemoteDevice, GivesTextForWhatWasPushedWithoutWaitingForMore) {
  Transcriber transcriber(Model::load(fetch_model("tiny"), Device(backend), Precision::f32), 2);
  Stream stream(transcriber, {.languages = {"en"}});
  std::vector<float> samples = hello();
  samples.resize(34 * kSampleRate);  // The window is settled only in the last few seconds.
  stream.push(samples);
  std::optional<StreamEvent> event;
  do {
    event = stream.take(std::chrono::minutes(2));
    ASSERT_TRUE(event);
  } while (event->kind != StreamEvent::Kind::segment);
}

TEST_F(RemoteDevice, SizesTheBatchFromTheModelAndTheMemory) {
  const Model model = Model::load(fetch_model("tiny"), Device(backend), Precision::f32);
  const Recogniser& recogniser = model.recogniser();
  EXPECT_EQ(Transcriber(model).batch_size(), 32);
  backend->batch_bytes = 3 * recogniser.bytes_per_window(8);
  Transcriber transcriber(model);
  EXPECT_EQ(transcriber.batch_size(), backend->batch_bytes / recogniser.bytes_per_window(1));
  transcriber.transcribe(hello(), {.beam_size = 8, .max_window_tokens = 4, .vad = false});
  EXPECT_EQ(transcriber.batch_size(), 3);
}

}  // namespace
}  // namespace melisma::test
