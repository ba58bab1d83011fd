// One transcript out of audio with holes and several voices, in one script.
#include <gmock/gmock.h>

#include "pipeline/setups.h"
#include "pipeline/transcript_builder.h"
#include "text/languages.h"

namespace melisma::test {
namespace {

using testing::ElementsAre;

class Blocks final : public AudioSource {
 public:
  /// Adds the sample at a time.
  void say(const AudioOrigin& origin, double seconds) {
    const std::vector<float> speech = hello();
    for (int64_t at = 0; at < std::ssize(speech); at += kSampleRate) {
      blocks_.push_back(
          {origin,
           std::llround(seconds * kSampleRate) + at,
           {speech.begin() + at,
            speech.begin() + std::min<int64_t>(at + kSampleRate, std::ssize(speech))}});
    }
    std::ranges::stable_sort(blocks_, {}, &AudioBlock::start);
  }

  size_t read(std::span<float> /*samples*/) override { throw std::logic_error("not by blocks"); }
  bool read_block(AudioBlock& block, Fidelity /*fidelity*/) override {
    if (next_ == blocks_.size()) return false;
    block = blocks_[next_++];
    return true;
  }

 private:
  std::vector<AudioBlock> blocks_;
  size_t next_ = 0;
};

class Origins : public testing::TestWithParam<Mode> {};

TEST_P(Origins, AreMergedByTimeAndAHoleOfAYearCostsNothing) {
  constexpr double kYear = 365 * 86400;
  Blocks audio;
  audio.say({.channel = 0}, 2);
  audio.say({.channel = 1}, 5);
  audio.say({}, kYear);
  std::vector<double> streamed;
  Transcriber transcriber(published("tiny"));
  const Transcript transcript = transcriber.transcribe(
      audio, {.mode = GetParam(), .languages = {"en"}, .word_timestamps = true},
      {.on_segment = [&](const Segment& segment) { streamed.push_back(segment.start); }});
  EXPECT_EQ(streamed.size(), transcript.segments.size());
  EXPECT_TRUE(std::ranges::is_sorted(streamed));
  EXPECT_NEAR(transcript.duration, kYear + kHelloSeconds, 0.1);

  std::map<std::optional<int>, std::vector<Word>> words;
  for (const Segment& segment : transcript.segments) {
    EXPECT_EQ(segment.language, "en");
    std::ranges::copy(segment.words, std::back_inserter(words[segment.channel]));
  }
  for (const auto& [channel, start] :
       {std::pair(std::optional(0), 2.0), {1, 5.0}, {std::nullopt, kYear}}) {
    ASSERT_EQ(words[channel].size(), kHelloWords);
    EXPECT_NEAR(words[channel].front().start, start, 0.4);
    EXPECT_NEAR(words[channel].back().end, start + kHelloSeconds, 0.5);
  }
}

INSTANTIATE_TEST_SUITE_P(Speech, Origins, testing::Values(Mode::batched, Mode::sequential));

Transcript built(TranscribeOptions options, const std::vector<Segment>& segments) {
  options.word_timestamps = true;
  const DecodeSettings settings(options, {.languages = {0}});
  const TranscribeHooks hooks;
  TranscriptBuilder builder(settings, hooks);
  for (const Segment& segment : segments) {
    const int language = *find_language(segment.language);
    builder.heard({language}, segment.end - segment.start);
    builder.add(segment, {}, language, 10);
  }
  return builder.finish(10);
}

Segment segment_of(const std::string& language, const std::vector<Word>& words) {
  Segment segment;
  segment.language = language;
  segment.words = words;
  segment.start = words.front().start;
  segment.end = words.back().end;
  for (const Word& word : words) segment.text += word.text;
  return segment;
}

TEST(TranscriptBuilder, WritesChineseInOneScript) {
  const std::vector<Segment> segments = {segment_of("zh", {{"廣州", 0, 1}, {"協會", 1, 2}}),
                                         segment_of("zh", {{"头", 2, 3}, {"发", 3, 4}}),
                                         segment_of("ja", {{"復興", 4, 7}})};
  EXPECT_EQ(built({}, segments).text, "广州协会头发復興");
  EXPECT_EQ(built({}, segments).language, "zh");
  for (const TranscribeOptions& options : {TranscribeOptions{.languages = {"zh-TW"}},
                                           {.languages = {"en", "zh_Hant"}},
                                           {.initial_prompt = "以下是會議記錄。"}}) {
    const Transcript transcript = built(options, segments);
    EXPECT_EQ(transcript.text, "廣州協會頭髮復興");
    EXPECT_EQ(transcript.segments[1].words[1].text, "髮");
  }
  EXPECT_EQ(built({.languages = {"zh-Hans"}, .initial_prompt = "會議"}, segments).text,
            "广州协会头发復興");
}

TEST(TranscriptBuilder, GivesEveryWordTime) {
  const Segment segment = segment_of("en", {{"a", 1, 1}, {"b", 1, 2}, {"c", 9, 10}, {"d", 10, 10}});
  EXPECT_THAT(times_of(built({}, {segment})),
              ElementsAre(1, 1, 1.01, 1.01, 2, 9, 9.99, 9.99, 10, 10));
}

TEST(Languages, AreFoundByTag) {
  for (const auto& [tag, code] : {std::pair("pt-BR", "pt"),
                                  {"ZH_hant_tw", "zh"},
                                  {"es-419", "es"},
                                  {"nb-NO", "no"},
                                  {"deu", "de"},
                                  {"fil", "tl"},
                                  {"iw", "he"},
                                  {"Haitian Creole", "ht"}}) {
    EXPECT_EQ(find_language(tag), find_language(code)) << tag;
  }
  for (const char* wrong : {"", "-", "xx-BR", "en-", "en US", "en,de", "auto"})
    EXPECT_EQ(find_language(wrong), std::nullopt) << wrong;
  EXPECT_NO_THROW(validate({.languages = {"Auto"}}));
  EXPECT_THROW(validate({.languages = {"auto", "en"}}), Error);
}

}  // namespace
}  // namespace melisma::test
