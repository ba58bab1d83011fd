// Batched mode's parts that need no model: cutting audio, placing words, making subtitles.
#include <gmock/gmock.h>

#include <sstream>

#include "pipeline/hallucinations.h"
#include "pipeline/lost_speech.h"
#include "pipeline/setups.h"
#include "pipeline/subtitles.h"
#include "pipeline/word_placement.h"

namespace melisma::test {
namespace {

using testing::ElementsAre;

std::vector<Excerpt> cut(std::span<const float> audio, const std::optional<VadOptions>& vad,
                         size_t chunk) {
  Tally tally;
  WindowCutter cutter(0, vad, tally);
  std::vector<Excerpt> excerpts;
  std::vector<float> samples;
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

TEST(WordPlacement, WordsLeavePausesAndFillTheRest) {
  Excerpt excerpt{0, std::vector<float>(600, -70), {{100, 500}}};
  std::fill_n(excerpt.loudness.begin() + 100, 100, -20);
  std::fill_n(excerpt.loudness.begin() + 400, 100, -20);
  std::vector<AlignedWord> words = {
      {{" one", 0.5}, 1, 0.5}, {{" two", 1.55}, 1, 1.55}, {{" three", 3.9}, 2, 4.5}};
  move_onto_speech(excerpt, words);
  std::vector<double> times;
  for (const Word& word : words) times.insert(times.end(), {word.start, word.end});
  EXPECT_THAT(times, ElementsAre(1, 1.5, 1.5, 2, 4, 5));
}

TEST(LostSpeech, IsFoundAtTheStartInTheMiddleAndAtTheEnd) {
  const Excerpt excerpt{0, std::vector<float>(2000), {{0, 500}, {560, 1200}, {1260, 2000}}};
  const AlignedWord first{{" first", 0, 5}};
  const AlignedWord second{{" second", 5.6, 12}};
  const AlignedWord third{{" third", 12.6, 20}};
  const auto cut_for = [&](const std::vector<AlignedWord>& words, bool pauses_known = true) {
    return cut_at_lost_speech(excerpt, words, pauses_known);
  };
  EXPECT_EQ(cut_for({first, second, third}), std::nullopt);
  EXPECT_EQ(cut_for({second, third}), 530);
  EXPECT_EQ(cut_for({first, third}), 1230);
  EXPECT_EQ(cut_for({first, second}), 1230);
  EXPECT_EQ(cut_for({first, third}, false), std::nullopt);
}

TEST(LostSpeech, IsNotALongPause) {
  const Excerpt excerpt{0, std::vector<float>(2000), {{0, 200}, {900, 1000}, {1800, 2000}}};
  const std::vector<AlignedWord> words = {{{" first", 0, 2}}, {{" last", 18, 20}}};
  EXPECT_EQ(cut_at_lost_speech(excerpt, words, true), std::nullopt);
}

/// Words of half a second each, where `|` is a pause of two and `_` joins two words.
std::vector<size_t> grouped(const std::string& text) {
  std::vector<AlignedWord> words;
  std::istringstream stream(text);
  double now = 0;
  for (std::string word; stream >> word; now += word == "|" ? 2 : 0.5) {
    if (word != "|")
      words.push_back({{word[0] == '_' ? word.substr(1) : " " + word, now, now + 0.5}});
  }
  return group_words(words);
}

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
