// Small Parakeets of random weights, from samples to words.
#include <gmock/gmock.h>

#include <future>

#include "pipeline/setups.h"
#include "support/random_parakeet.h"

namespace melisma::test {
namespace {

class RandomParakeets : public testing::TestWithParam<std::string> {};

TEST_P(RandomParakeets, F32GivesTheTokensOfTransformers) {
  const RandomParakeet network(GetParam());
  Transcriber transcriber(Model::load(network.folder.path(), cpu(), ops::Precision::f32));
  const Transcript transcript = transcriber.transcribe(network.waveform(), unreviewed_options());
  EXPECT_EQ(tokens_of(transcript), network.record["tokens"].get<std::vector<int32_t>>());
  // A tenth of the least margin between two logits that the fixture allows.
  EXPECT_THAT(logprobs_of(transcript),
              testing::Pointwise(testing::FloatNear(1e-3),
                                 network.record["logprobs"].get<std::vector<float>>()));
}

INSTANTIATE_TEST_SUITE_P(, RandomParakeets, testing::Values("plain", "biased"),
                         [](const auto& test) { return test.param; });

class Parakeet : public testing::Test {
 protected:
  RandomParakeet network;
  Model model = Model::load(network.folder.path(), cpu());
};

TEST_F(Parakeet, AClipsResultDoesNotDependOnItsNeighbours) {
  const auto transcribe = [](Transcriber& transcriber, uint32_t clip) {
    TranscribeOptions options = unreviewed_options();
    if (clip % 3 == 1) options.hotwords = "bad cafe";
    return transcriber.transcribe(synthetic_waveform(40'000 + 17'001 * clip, clip), options);
  };
  Transcriber alone(model, 1);
  Transcriber shared(model, 4);
  std::vector<std::future<Transcript>> together;
  for (uint32_t clip = 0; clip < 8; ++clip)
    together.push_back(std::async(std::launch::async, transcribe, std::ref(shared), clip));
  for (uint32_t clip = 0; clip < 8; ++clip) {
    const Transcript expected = transcribe(alone, clip);
    const Transcript transcript = together[clip].get();
    ASSERT_FALSE(expected.segments.empty());
    EXPECT_EQ(tokens_of(transcript), tokens_of(expected));
    EXPECT_EQ(logprobs_of(transcript), logprobs_of(expected));
  }
}

TEST_F(Parakeet, TakesAnyLengthAndKeepsItsTimesInOrder) {
  Transcriber transcriber(model);
  for (const int64_t samples : {0, 1, 159, 160, 161, 1281, 30 * kSampleRate, 95 * kSampleRate}) {
    const Transcript transcript =
        transcriber.transcribe(synthetic_waveform(samples), unreviewed_options());
    std::vector<double> times = times_of(transcript);
    if (samples > kSampleRate) {
      ASSERT_FALSE(times.empty());
      EXPECT_GT(times.back(), transcript.duration - 2);
    }
    times.push_back(transcript.duration);
    EXPECT_TRUE(std::ranges::is_sorted(times)) << samples;
  }
}

TEST_F(Parakeet, NamesOnlyALanguageThatItWasGiven) {
  Transcriber transcriber(model);
  TranscribeOptions options = unreviewed_options();
  const Transcript unnamed = transcriber.transcribe(network.waveform(), options);
  EXPECT_EQ(unnamed.language + unnamed.segments.at(0).language, "");
  EXPECT_EQ(unnamed.language_probability, 0);
  options.languages = {"de"};
  const Transcript named = transcriber.transcribe(network.waveform(), options);
  EXPECT_EQ(named.language + named.segments.at(0).language, "dede");
  EXPECT_EQ(tokens_of(named), tokens_of(unnamed));
}

TEST_F(Parakeet, WhatItCannotDoIsAWrongCallThatNamesAModelThatCan) {
  for (const TranscribeOptions& options : {TranscribeOptions{.mode = Mode::sequential},
                                           {.languages = {"de", "en"}},
                                           {.task = Task::translate},
                                           {.beam_size = 2},
                                           {.temperatures = {0.5}},
                                           {.initial_prompt = "a"},
                                           {.prefix = "a"}}) {
    EXPECT_THAT([&] { validate(options, model); },
                testing::Throws<Error>(testing::AllOf(
                    testing::Property(&Error::kind, ErrorKind::invalid_argument),
                    testing::Property(&Error::what, testing::HasSubstr("large-v3")))));
  }
}

TEST_F(Parakeet, SpeechThatGivesNoWordsIsReported) {
  nlohmann::json& vocabulary = network.record["files"]["tokenizer.json"]["model"]["vocab"];
  nlohmann::json without_text;
  for (const auto& [piece, id] : vocabulary.items()) without_text["<" + piece + ">"] = id;
  vocabulary = without_text;
  network.write();
  std::vector<std::string> warnings;
  const Transcript transcript =
      Transcriber(Model::load(network.folder.path(), cpu()))
          .transcribe(hello(), {},
                      {.on_warning = [&](const std::string& line) { warnings.push_back(line); }});
  EXPECT_EQ(transcript.text, "");
  ASSERT_FALSE(warnings.empty());
  EXPECT_THAT(warnings, testing::Each(testing::HasSubstr("gave no text")));
}

TEST_F(Parakeet, ImprobableTextIsKeptWithAWarning) {
  std::vector<std::string> warnings;
  const Transcript transcript = Transcriber(model).transcribe(
      hello(), {}, {.on_warning = [&](const std::string& line) { warnings.push_back(line); }});
  EXPECT_NE(transcript.text, "");
  EXPECT_THAT(warnings, testing::Contains(testing::HasSubstr("a language that this model lacks")));
}

TEST_F(Parakeet, DamagedWeightsAreAnError) {
  network.record["tensors"]["encoder.layers.0.conv.norm.running_var"][1] = -5;
  network.write();
  Transcriber transcriber(Model::load(network.folder.path(), cpu()));
  EXPECT_THAT([&] { transcriber.transcribe(network.waveform(), unreviewed_options()); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("the weights are damaged")));
}

}  // namespace
}  // namespace melisma::test
