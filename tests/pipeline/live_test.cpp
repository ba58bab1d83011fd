// Live mode, with a clock that stops while the model runs.
#include <gmock/gmock.h>

#include "melisma/stream.h"
#include "melisma/text.h"
#include "pipeline/live_policy.h"
#include "pipeline/setups.h"
#include "pipeline/timed_words.h"
#include "text/letters.h"

namespace melisma::test {
namespace {

using Kind = StreamEvent::Kind;

TEST(LivePolicy, AnUtteranceEndsAtALongPauseThatNoHearingHasPassed) {
  const std::vector<FrameRange> speech = {{10, 100}, {150, 200}, {300, 400}, {500, 600}};
  EXPECT_EQ(first_utterance(speech, 80, 250), (FrameRange{10, 200}));
  EXPECT_EQ(first_utterance(speech, 300, 250), (FrameRange{10, 600}));
  EXPECT_EQ(first_utterance(speech, 80, 350), (FrameRange{10, 400}));
}

TEST(LivePolicy, AWordIsFinalOnceItIsFollowedAndEitherSureOrOld) {
  std::vector<AlignedWord> heard = timed_words("a b c d e f");  // `f` ends at 3 s.
  EXPECT_EQ(count_final(heard, heard, 3, 1), 0U);
  for (AlignedWord& word : heard) word.probability = 0.9;
  EXPECT_EQ(count_final(heard, heard, 3, 1), 4U);
  EXPECT_EQ(count_final(heard, heard, 3, 2), 2U);
  EXPECT_EQ(count_final(heard, timed_words("A, b c x e"), 3, 1), 3U);
  EXPECT_EQ(count_final(heard, {}, 4, 1), 2U);
  EXPECT_EQ(count_final(heard, heard, 60, 1), 5U);
  EXPECT_EQ(count_final(timed_words("a 3 _.5"), {}, 60, 1), 1U);
}

TEST(LivePolicy, FinalWordsAreFoundAgainByTheirTextOrElseTheirTime) {
  EXPECT_EQ(count_known(timed_words("no no no more"), timed_words("no no")), 2U);
  EXPECT_EQ(count_known(timed_words("| x y z"), timed_words("a b c")), 1U);
  EXPECT_EQ(count_known(timed_words("a b"), {}), 0U);
  EXPECT_EQ(count_known(timed_words("x a b c"), timed_words("a b")), 3U);  // They have moved.
}

TEST(LivePolicy, ClearWordsThatALaterHearingPassesOverAreKept) {
  const auto after = [](const std::string& text, double probability) {
    std::vector<AlignedWord> earlier = timed_words("a b c d e");
    for (AlignedWord& word : earlier) word.probability = probability;
    std::vector<AlignedWord> heard = timed_words(text);
    keep_passed_over(earlier, 2.5, heard);
    std::string all;
    for (const Word& word : heard) all += word.text;
    return all;
  };
  EXPECT_EQ(after("", 0.9), " a b c d");  // The last was cut off.
  EXPECT_EQ(after("x | d", 0.9), " x b c d");
  EXPECT_EQ(after("x | d", 0.2), " x d");
}

TEST(LivePolicy, AudioIsLetGoAtTheBestBreak) {
  EXPECT_EQ(count_to_forget(timed_words("a. b c d. e f g h"), 1, 3), 4U);
  EXPECT_EQ(count_to_forget(timed_words("a b c. d | e f g"), 1, 4), 4U);
  EXPECT_EQ(count_to_forget(timed_words("a"), 0, 3), 0U);
}

struct Heard {
  std::vector<std::pair<StreamEvent, double>> events;  ///< With the seconds pushed by then.
  TranscriberStats stats;

  std::vector<StreamEvent> of(Kind kind) const {
    std::vector<StreamEvent> found;
    for (const auto& [event, time] : events) {
      if (event.kind == kind) found.push_back(event);
    }
    return found;
  }

  std::string text_of(Kind kind) const {
    std::string text;
    for (const StreamEvent& event : of(kind)) text += event.segment.text;
    return text;
  }
};

Heard hear_live(std::span<const float> audio, TranscribeOptions options = {}, size_t chunk = 1600) {
  static const Model kModel = published("tiny");
  Transcriber transcriber(kModel);
  options.mode = Mode::live;
  Stream stream(transcriber, options);
  Heard heard;
  double now = 0;
  const auto take_until = [&](Kind kind) {
    while (true) {
      const StreamEvent& event = heard.events.emplace_back(stream.take(), now).first;
      if (event.kind == kind && event.seconds >= now) return;
    }
  };
  for (size_t at = 0; at < audio.size(); at += chunk) {
    stream.push(audio.subspan(at, std::min(chunk, audio.size() - at)));
    now = static_cast<double>(std::min(at + chunk, audio.size())) / kSampleRate;
    take_until(Kind::progress);
  }
  stream.finish();
  take_until(Kind::end);
  heard.stats = transcriber.stats();
  return heard;
}

std::u32string said(int times) {
  std::u32string letters;
  for (; times > 0; --times) {
    letters += letters_of(
        "Hello, and welcome. This short recording was made to test speech recognition. If you can "
        "read these words on your screen, then everything is working as it should.");
  }
  return letters;
}

TEST(Live, WordsComeSoonAndOnceAndMakeUpTheTranscript) {
  const Heard heard = hear_live(hello({0, 2}), {.languages = {"en"}});
  EXPECT_TRUE(letters_of(heard.text_of(Kind::final)) == said(2)) << heard.text_of(Kind::final);
  EXPECT_EQ(heard.text_of(Kind::segment), heard.text_of(Kind::final));
  EXPECT_EQ(heard.of(Kind::end)[0].transcript.text, heard.text_of(Kind::final));
  EXPECT_THAT(heard.of(Kind::warning), testing::IsEmpty());
  EXPECT_EQ(heard.of(Kind::partial).back().segment.text, "");
  ASSERT_EQ(heard.of(Kind::speech_end).size(), 2U);
  EXPECT_NEAR(heard.of(Kind::speech_start).at(1).seconds, 12.3, 0.3);

  std::vector<double> delays;
  double end = 0;
  for (const auto& [event, time] : heard.events) {
    if (event.kind != Kind::final) continue;
    for (const Word& word : event.segment.words) {
      EXPECT_TRUE(end <= word.start && word.start < word.end) << word.text;
      delays.push_back(time - (end = word.end));
    }
  }
  std::ranges::sort(delays);
  EXPECT_LT(delays[delays.size() / 2], 1.2);
  EXPECT_LT(delays[delays.size() * 19 / 20], 2.5);
  EXPECT_LT(delays.back(), 3.5);  // A doubtful word waits 3 s, and then for the next hearing.
}

TEST(Live, AudioThatComesTooFastLosesNothingAndIsWarnedOfOnce) {
  const std::vector<float> audio = hello({0, 0, 0, 0, 0});
  const Heard heard = hear_live(audio, {}, audio.size());
  EXPECT_TRUE(letters_of(heard.text_of(Kind::final)) == said(5)) << heard.text_of(Kind::final);
  ASSERT_EQ(heard.of(Kind::warning).size(), 1U);
  EXPECT_THAT(heard.of(Kind::warning)[0].warning, testing::HasSubstr("ahead of the text"));
}

TEST(Live, SilenceRunsNoModelAndKeepsTheClock) {
  std::vector<float> audio(int64_t{600} * kSampleRate);
  EXPECT_EQ(hear_live(audio, {}, kSampleRate).stats.windows, 0);
  const std::vector<float> speech = hello();
  audio.insert(audio.end(), speech.begin(), speech.end());
  EXPECT_NEAR(hear_live(audio, {}, kSampleRate).of(Kind::final).at(0).segment.start, 600.1, 0.2);
}

TEST(Live, AFaintVoiceAndAPromptLoseNothing) {
  std::vector<float> audio = hello();
  for (float& sample : audio) sample /= 300;
  const Heard heard = hear_live(audio, {.hotwords = "Siobhan, kubectl"}, 8000);
  EXPECT_TRUE(letters_of(heard.text_of(Kind::final)) == said(1)) << heard.text_of(Kind::final);
}

TEST(Live, ItsOptionsAndThoseOfOtherModesExcludeEachOther) {
  EXPECT_THROW(validate(TranscribeOptions{.latency = 2}), Error);
  EXPECT_THROW(validate(TranscribeOptions{.mode = Mode::live, .clips = {{1}}}), Error);
}

TEST(Live, ATerminalShowsTheEndOfALineThatFits) {
  EXPECT_EQ(last_columns("abc", 5), "abc");
  EXPECT_EQ(last_columns("abc", 2), "bc");
  EXPECT_EQ(last_columns("日本語e\u0301", 4), "語e\u0301");
}

}  // namespace
}  // namespace melisma::test
