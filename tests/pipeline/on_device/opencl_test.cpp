// What needs whole windows, for which only a real compiler's kernels are fast enough.
#include <set>

#include "backends/first_use.h"
#include "backends/gpu/gpu_backend.h"
#include "backends/opencl/opencl_driver.h"
#include "melisma/decoding_ops.h"
#include "pipeline/on_device/comparison.h"
#include "pipeline/on_device/watched_driver.h"
#include "pipeline/speaker_setups.h"

namespace melisma::test {
namespace {

using ops::Precision;
using Event = WatchedDriver::Event;

class OpenCl : public testing::Test {
 protected:
  WatchedDriver* driver = new WatchedDriver(opencl::make_driver(0));
  const Device watched{gpu::make_backend(std::unique_ptr<gpu::Driver>(driver))};
};

TEST_F(OpenCl, OnACpuIsNeverTheAutomaticChoice) {
  if (opencl::count_gpus() > 0) GTEST_SKIP() << "this machine has a real OpenCL GPU";
  EXPECT_THAT(Device::open().info().name, testing::Not(testing::StartsWith("opencl")));
}

TEST_F(OpenCl, TheCheckAtFirstUseLaunchesEveryKernel) {
  check_first_use(watched, {});
  std::set<std::string> left = {
#define MELISMA_NAME(family, name, Params) #name,
      MELISMA_GPU_KERNELS(MELISMA_NAME)
#undef MELISMA_NAME
  };
  for (const Event& event : driver->log()) left.erase(event.what);
  EXPECT_THAT(left, testing::ElementsAre("probe_reading"));  // It has no result.
}

TEST_F(OpenCl, TheSpeakerNetworksAgreeWithTheCpu) {
  SKIP_WITHOUT_CAMPPLUS();
  const std::vector<float> speech = hello();
  const auto results_on = [&](const Device& device, Precision precision) {
    const SpeakerNetworks networks(fetch_speaker_files(kCampplus), device, precision);
    std::vector<std::vector<float>> pieces;
    for (const int64_t blocks : {13, 55})
      pieces.emplace_back(speech.begin(), speech.begin() + SpeakerNetworks::piece_samples(blocks));
    return std::pair(
        networks.segment(std::span(speech).first(SpeakerNetworks::kWindowSamples), at_once),
        networks.embed(pieces, at_once));
  };
  const auto [logits, embeddings] = results_on(open_device(), Precision::f32);
  const auto [logits_on_cpu, embeddings_on_cpu] = results_on(cpu(), Precision::f32);
  EXPECT_THAT(logits, testing::Pointwise(testing::FloatNear(0.01F), logits_on_cpu));
  EXPECT_THAT(embeddings, testing::Pointwise(testing::FloatNear(5e-3F), embeddings_on_cpu));
}

TEST_F(OpenCl, StepsIssueTheSameLaunchesAndEachRoundOneSmallDownload) {
  TranscribeOptions options = brief_options(Mode::sequential);
  options.beam_size = 2;
  options.max_window_tokens = 6;
  options.without_timestamps = true;
  options.word_timestamps = false;
  options.initial_prompt = "abcd";
  const auto transcribe = [&](const Device& device) {
    return Transcriber(Model::load(random_model_path(), device, Precision::f32), 1)
        .transcribe(synthetic_waveform(kSampleRate * 9 / 10), options);
  };
  EXPECT_EQ(tokens_of(transcribe(watched)), tokens_of(transcribe(cpu())));

  std::vector<std::vector<Event>> steps;  // Each from just after the last launch of the one before.
  for (const Event& event : driver->log()) {
    if (!steps.empty()) steps.back().push_back(event);
    if (event.what == "advance_search") steps.emplace_back();
  }
  constexpr size_t kRound = 4;
  ASSERT_EQ(steps.size(), 2 * kRound);
  steps.pop_back();
  const Event download{"download", sizeof(float) + kRound * 2 * sizeof(ops::SearchRow)};
  for (size_t i = 0; i < steps.size(); ++i) {
    ASSERT_EQ(steps[i][0].what, "copy_bits");  // Of the table, to its place in the round's history.
    steps[i].erase(steps[i].begin());
    EXPECT_EQ(std::erase(steps[i], download), i + 1 == kRound ? 1U : 0U);
    EXPECT_TRUE(steps[i] == steps[0]);
  }
  for (const Event& event : steps[0]) {
    EXPECT_FALSE(event.params.empty()) << event.what << " is no launch";
  }
}

/// scripts/checks/opencl-speech runs these, on MELISMA_TEST_AUDIO if that is set.
class SpeechOnOpenCl : public OpenCl, public testing::WithParamInterface<std::tuple<Mode, int>> {};

TEST_P(SpeechOnOpenCl, TinyInF32GivesTheCpusTokensEvenOnGarbage) {
  const auto transcribe = [&](const Device& device) {
    const auto [mode, beams] = GetParam();
    return Transcriber(Model::load(fetch_model("tiny"), device, Precision::f32), 4)
        .transcribe(
            *open_audio(setting("MELISMA_TEST_AUDIO", MELISMA_SOURCE_DIR "/samples/hello.flac")),
            {.mode = mode, .beam_size = beams, .word_timestamps = true});
  };
  expect_agreement(transcribe(watched), transcribe(cpu()));
}

INSTANTIATE_TEST_SUITE_P(, SpeechOnOpenCl,
                         testing::Combine(testing::Values(Mode::batched, Mode::sequential),
                                          testing::Values(1, 3)));

}  // namespace
}  // namespace melisma::test
