// Batched mode's parts that need no model: cutting audio, placing words, making subtitles.
#include <gmock/gmock.h>

#include "models/whisper/hallucinations.h"
#include "models/whisper/log_mel.h"
#include "pipeline/lost_speech.h"
#include "pipeline/setups.h"
#include "pipeline/timed_words.h"
#include "pipeline/window_cutter.h"
#include "text/sentences.h"

namespace melisma::test {
namespace {

using namespace whisper;

using testing::ElementsAre;

std::vector<Excerpt> cut(std::span<const float> audio, const std::optional<VadOptions>& vad,
                         size_t chunk) {
  Tally tally;
  WindowCutter cutter(0, kWindowFrames, vad, {}, tally);
  std::vector<Excerpt> excerpts;
  std::span<const float> samples;
  for (size_t at = 0; at < audio.size() + chunk; at += chunk) {
    at < audio.size() ? cutter.push(audio.subspan(at, std::min(chunk, audio.size() - at)))
                      : cutter.finish();
    while (const std::optional<Excerpt> excerpt = cutter.next(samples)) {
      EXPECT_TRUE(std::ranges::equal(samples, audio.subspan(excerpt->start * kFrameSamples,
                                                            excerpt->frames() * kFrameSamples)));
      EXPECT_LE(excerpt->frames(), kWindowFrames);
      excerpts.push_back(*excerpt);
    }
  }
  return excerpts;
}

std::vector<int64_t> edges_of(const std::vector<Excerpt>& excerpts) {
  std::vector<int64_t> edges;
  for (const Excerpt& excerpt : excerpts)
    edges.insert(edges.end(), {excerpt.start, excerpt.start + excerpt.frames()});
  return edges;
}

testing::Matcher<int64_t> near(int64_t frame, int64_t slack) {
  return testing::AllOf(testing::Ge(frame - slack), testing::Le(frame + slack));
}

TEST(WindowCutter, PacksSpeechAndLeavesOutSilenceHoweverItArrives) {
  const std::vector<float> audio =
      hello({5, 4, 50});  // Speech at 5-15.3, 19.3-29.6 and 79.6-89.9 s.
  const std::vector<int64_t> edges = edges_of(cut(audio, VadOptions(), 40960));
  EXPECT_THAT(edges, ElementsAre(near(460, 30), near(3000, 30), near(7920, 30), near(8990, 5)));
  EXPECT_EQ(edges_of(cut(audio, VadOptions(), 7001)), edges);
}

TEST(WindowCutter, AWindowThatEndsInSilenceDoesNotWaitForTheOpinionOnThat) {
  Tally tally;
  WindowCutter cutter(
      0, kWindowFrames, VadOptions(), [](auto, auto) { return false; }, tally);
  std::vector<float> samples = hello({0, 1});
  samples.resize(size_t{34} * kSampleRate);
  cutter.push(samples);
  std::span<const float> heard;
  EXPECT_NEAR(seconds_of(cutter.next(heard).value().frames()), 2 * kHelloSeconds + 1, 1);
}

TEST(WindowCutter, CutsUnbrokenSoundWhereItIsQuietestAndLosesNone) {
  std::vector<float> audio(size_t{50} * kSampleRate, 0.5F);
  std::fill_n(audio.begin() + 2700 * kFrameSamples, 15 * kFrameSamples, 0.01F);
  std::fill_n(audio.begin() + 1000 * kFrameSamples, 50 * kFrameSamples, 0.0F);  // Too early.
  EXPECT_THAT(edges_of(cut(audio, std::nullopt, 40960)), ElementsAre(0, 2707, 2707, 5000));
}

TEST(Excerpt, IsBestCutInItsLongestPause) {
  const Excerpt excerpt{
      0, std::vector<float>(1000), {{0, 300}, {320, 500}, {600, 800}, {950, 1000}}};
  EXPECT_EQ(excerpt.best_cut({200, 700}), 550);
  EXPECT_EQ(excerpt.best_cut({200, 400}), 310);
}

TEST(LostSpeech, IsFoundAtTheStartInTheMiddleAndAtTheEnd) {
  const Excerpt excerpt{0, std::vector<float>(2000), {{0, 500}, {560, 1200}, {1260, 2000}}};
  const AlignedWord first{{" first", 0, 5}};
  const AlignedWord second{{" second", 5.6, 12}};
  const AlignedWord third{{" third", 12.6, 20}};
  const auto cut_for = [&](const std::vector<AlignedWord>& words, bool pauses_known = true) {
    Excerpt known = excerpt;
    known.pauses_known = pauses_known;
    const std::vector<FrameRange> lost = find_lost_speech(known, words);
    return lost.empty() ? std::vector<int64_t>() : cuts_around(excerpt, lost[0]);
  };
  EXPECT_THAT(cut_for({first, second, third}), ElementsAre());
  EXPECT_THAT(cut_for({second, third}), ElementsAre(530));
  EXPECT_THAT(cut_for({first, third}), ElementsAre(530, 1230));
  EXPECT_THAT(cut_for({first, second}), ElementsAre(1230));
  EXPECT_THAT(cut_for({first}), ElementsAre(530, 1230));
  EXPECT_THAT(find_lost_speech(excerpt, {&second, 1}),
              ElementsAre(FrameRange{0, 500}, FrameRange{1260, 2000}));
  EXPECT_THAT(cut_for({first, third}, false), ElementsAre());
}

TEST(LostSpeech, IsNotALongPause) {
  const Excerpt excerpt{0, std::vector<float>(2000), {{0, 200}, {900, 1000}, {1800, 2000}}};
  const std::vector<AlignedWord> words = {{{" first", 0, 2}}, {{" last", 18, 20}}};
  EXPECT_THAT(find_lost_speech(excerpt, words), ElementsAre());
}

TEST(Recital, IsAPhraseThriceOrAsMuchSpeechAgainWithoutWords) {
  const auto recited = [](const std::string& text, int takes) {
    Excerpt excerpt{0, std::vector<float>(3000), {}};
    for (int64_t take = 0; take < takes; ++take)
      excerpt.speech.push_back({take * 200, take * 200 + 100});
    return recites(excerpt, timed_words(text));
  };
  EXPECT_TRUE(recited("Thank you. | Thank you. | Thank you.", 3));
  EXPECT_TRUE(recited("Thank you. | Thank you.", 3));
  EXPECT_TRUE(recited("Thank you.", 2));
  EXPECT_FALSE(recited("Thank you. | Thank you.", 2));
  EXPECT_FALSE(recited("Thank you. | Thank her. | Thank him.", 3));
  EXPECT_FALSE(recited("No, no, no.", 1));
}

TEST(Excerpt, HasStretchesOfSecondsDividedAtItsLongestPauses) {
  const Excerpt excerpt{
      0, std::vector<float>(3000), {{0, 100}, {120, 300}, {400, 600}, {610, 800}, {900, 950}}};
  EXPECT_THAT(excerpt.stretches(8),
              ElementsAre(FrameRange{0, 300}, FrameRange{400, 600}, FrameRange{610, 950}));
  EXPECT_THAT(excerpt.stretches(2), ElementsAre(FrameRange{0, 300}, FrameRange{400, 950}));
  const Excerpt unbroken{0, std::vector<float>(3000), {{0, 3000}}};
  for (const FrameRange& stretch : unbroken.stretches(8)) EXPECT_LE(stretch.size(), 900);
}

std::vector<size_t> grouped(const std::string& text) { return group_words(timed_words(text)); }

TEST(Subtitles, EndAtSentencesAndPauses) {
  EXPECT_THAT(grouped("It is \"done.\" Is it | really so?"), ElementsAre(3, 2, 2));
  EXPECT_THAT(grouped("Yes. It is so."), ElementsAre(4));
  EXPECT_THAT(grouped("We met Dr. Watt and J. Watt at 3 _.5 etc. and left."), ElementsAre(13));
  EXPECT_THAT(grouped("好 的 了。 是 的"), ElementsAre(3, 2));
  EXPECT_THAT(grouped(""), ElementsAre());
}

TEST(Subtitles, LongSentencesAreDividedAtACommaOrElseInHalf) {
  EXPECT_THAT(grouped("a b c d e f, g h i j k l m n o p"), ElementsAre(6, 10));
  EXPECT_THAT(grouped("a b c d e f g h i j k l m n o p"), ElementsAre(8, 8));
}

TEST(Subtitles, NeverDivideAWord) {
  // The middle of these sixteen characters is inside 復興.
  EXPECT_THAT(grouped("_私 _は _今 _日 _も _そ _の _復 _興 _計 _画 _を _見 _て _い _た"),
              testing::AnyOf(ElementsAre(7, 9), ElementsAre(9, 7)));
  EXPECT_THAT(grouped("It cost $43 | _,000 then"), ElementsAre(5));
  EXPECT_THAT(grouped("_好 _的。 | _15 _米"), ElementsAre(2, 2));
}

Segment spoken(double start, double probability) {
  Segment segment;
  segment.start = start;
  segment.end = start + 1;
  segment.words = {{" thank", start, start + 0.5, probability},
                   {" you", start + 0.5, start + 1, probability}};
  return segment;
}

TEST(SilenceRule, DropsImprobableTextOnlyBetweenSilences) {
  const SilenceRule rule{2, {1000, 4000}, 9000, 9.5};
  std::vector<Segment> segments = {spoken(10, 0.9), spoken(20, 0.01), spoken(30, 0.9)};
  EXPECT_EQ(rule.apply(segments), 2000);
  EXPECT_EQ(segments.size(), 1U);

  segments = {spoken(10, 0.9), spoken(20, 0.01), spoken(21.5, 0.9)};
  EXPECT_EQ(rule.apply(segments), std::nullopt);
  EXPECT_EQ(segments.size(), 3U);

  segments = {spoken(15, 0.01), spoken(16, 0.9)};
  EXPECT_EQ(rule.apply(segments), 1500);
  EXPECT_TRUE(segments.empty());
}

}  // namespace
}  // namespace melisma::test
