// Published models on speech: sequential mode against openai/whisper, and batched mode's promises.
#include <gmock/gmock.h>

#include "pipeline/setups.h"
#include "support/fixture.h"

namespace melisma::test {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

TranscribeOptions options_from(const nlohmann::json& given) {
  TranscribeOptions options{.mode = Mode::sequential, .languages = {}, .temperatures = {0}};
  if (given.contains("language")) options.languages = {given["language"].get<std::string>()};
  if (given.value("task", "") == "translate") options.task = Task::translate;
  if (given.contains("length_penalty"))
    options.length_penalty = given["length_penalty"].get<double>();
  if (given.contains("hallucination_silence_threshold")) {
    options.hallucination_silence_threshold =
        given["hallucination_silence_threshold"].get<double>();
  }
  const auto times = given.value("clip_timestamps", std::vector<double>());
  for (size_t i = 0; i < times.size(); i += 2) options.clips.push_back({times[i], times[i + 1]});
  options.beam_size = given.value("beam_size", 1);
  options.patience = given.value("patience", 1.0);
  options.initial_prompt = given.value("initial_prompt", "");
  options.carry_initial_prompt = given.value("carry_initial_prompt", false);
  options.condition_on_previous_text = given.value("condition_on_previous_text", true);
  options.prefix = given.value("prefix", "");
  options.without_timestamps = given.value("without_timestamps", false);
  options.word_timestamps = given.value("word_timestamps", false);
  return options;
}

class Reference : public testing::TestWithParam<std::string> {};

TEST_P(Reference, SequentialF32IsOpenaiWhisper) {
  const nlohmann::json recorded = read_fixture("reference_transcripts.json").at(GetParam());
  Transcriber transcriber(published(recorded["model"], ops::Precision::f32));
  const Transcript transcript = transcriber.transcribe(
      hello(recorded["gaps"].get<std::vector<double>>()), options_from(recorded["options"]));
  EXPECT_EQ(transcript.language, recorded["language"].get<std::string>());
  EXPECT_EQ(transcript.text, recorded["text"].get<std::string>());
  ASSERT_EQ(tokens_of(transcript), recorded["tokens"].get<std::vector<int32_t>>());
  EXPECT_THAT(times_of(transcript),
              Pointwise(DoubleNear(0.0201), recorded["times"].get<std::vector<double>>()));
  std::vector<double> scores;
  for (const Segment& segment : transcript.segments) {
    scores.insert(scores.end(),
                  {segment.avg_logprob, segment.compression_ratio, segment.no_speech_prob});
    for (const Word& word : segment.words) scores.push_back(word.probability);
  }
  EXPECT_THAT(scores, Pointwise(DoubleNear(1e-3), recorded["scores"].get<std::vector<double>>()));
}

INSTANTIATE_TEST_SUITE_P(Speech, Reference,
                         testing::Values("base", "small", "long", "beams", "carried_prompt",
                                         "translate", "prefix", "clips", "words", "hallucinations"),
                         [](const auto& info) { return info.param; });

const Model& base() {
  static const Model kModel = published("base");
  return kModel;
}

int count_of(std::string_view text, std::string_view part) {
  int count = 0;
  for (size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1))
    ++count;
  return count;
}

void expect_whole_copies(const Transcript& transcript, int copies) {
  for (const char* part :
       {"welcome", "short recording", "speech recognition", "your screen", "it should"}) {
    EXPECT_EQ(count_of(transcript.text, part), copies) << part << " in" << transcript.text;
  }
}

TEST(Speech, BatchedSegmentsAreShortAndLieOnTheSpeech) {
  const std::vector<double> gaps = {3, 6, 45};
  std::vector<std::string> streamed;
  Transcriber transcriber(base());
  const Transcript transcript =
      transcriber.transcribe(hello(gaps), {.word_timestamps = true},
                             {.on_segment = [&](const Segment& s) { streamed.push_back(s.text); }});
  EXPECT_EQ(transcript.language, "en");
  expect_whole_copies(transcript, 3);
  ASSERT_EQ(streamed.size(), transcript.segments.size());

  const std::vector<Word> words = words_of(transcript);
  ASSERT_EQ(words.size(), 3U * kHelloWords);
  double start = 0;
  for (size_t copy = 0; copy < gaps.size(); start += kHelloSeconds, ++copy) {
    start += gaps[copy];
    EXPECT_NEAR(words[copy * kHelloWords].start, start, 0.4);
    EXPECT_NEAR(words[(copy + 1) * kHelloWords - 1].end, start + kHelloSeconds, 0.4);
  }
  for (size_t i = 0; i < streamed.size(); ++i) {
    EXPECT_EQ(streamed[i], transcript.segments[i].text);
    EXPECT_LE(transcript.segments[i].end - transcript.segments[i].start, 7);
  }
}

TEST(Speech, BatchedTimesHoldWithPromptsBeamsAndWithoutShortcuts) {
  Transcriber transcriber(base());
  const auto starts = [&](TranscribeOptions options) {
    options.word_timestamps = true;
    std::vector<double> times;
    for (const Word& word : words_of(transcriber.transcribe(hello({1}), options)))
      times.push_back(word.start);
    return times;
  };
  const std::vector<double> plain = starts({});
  ASSERT_EQ(plain.size(), kHelloWords);
  EXPECT_THAT(starts({.initial_prompt = "A test of a program.", .hotwords = "screen"}),
              Pointwise(DoubleNear(0.2), plain));
  EXPECT_THAT(starts({.beam_size = 5}), Pointwise(DoubleNear(0.2), plain));
  EXPECT_THAT(starts({.fold_padding = false}), Pointwise(DoubleNear(0.2), plain));
  EXPECT_THAT(starts({.shortcuts = false}), Pointwise(DoubleNear(0.2), plain));
  EXPECT_THAT(starts({.prefix = "Hello and welcome."}),
              Pointwise(DoubleNear(0.2), std::vector(plain.begin() + 3, plain.end())));
}

TEST(Speech, AWindowAtTheTokenLimitIsSplitAndLosesNothing) {
  Transcriber transcriber(base());
  expect_whole_copies(transcriber.transcribe(hello({0, 0.5}), {.max_window_tokens = 24}), 2);
  EXPECT_GE(transcriber.stats().windows, 4);
}

TEST(Speech, WhatIsReallySaidAgainAndAgainIsKept) {
  std::vector<float> sentence = hello();
  sentence.resize(size_t{5} * kSampleRate);
  std::vector<float> audio;
  for (int copy = 0; copy < 5; ++copy) audio.insert(audio.end(), sentence.begin(), sentence.end());
  EXPECT_EQ(count_of(Transcriber(base()).transcribe(audio).text, "speech recognition"), 5);
}

TEST(Speech, WithoutVoiceDetectionTheCutIsAtAQuietPlace) {
  expect_whole_copies(Transcriber(base()).transcribe(hello({15, 1}), {.vad = false}), 2);
}

TEST(Speech, ClipsAndVoiceDetectionLimitWhatIsHeardInBothModes) {
  Transcriber transcriber(base());
  for (const Mode mode : {Mode::batched, Mode::sequential}) {
    const Transcript transcript =
        transcriber.transcribe(hello({0, 40}), {.mode = mode, .clips = {{12}}, .vad = true});
    expect_whole_copies(transcript, 1);
    EXPECT_NEAR(transcript.segments.at(0).start, kHelloSeconds + 40, 0.6);
  }
}

TEST(Speech, SilenceNeverReachesTheModel) {
  Transcriber transcriber(base());
  EXPECT_EQ(transcriber.transcribe(std::vector<float>(size_t{70} * kSampleRate)).text, "");
  EXPECT_EQ(transcriber.stats().windows, 0);
}

}  // namespace
}  // namespace melisma::test
