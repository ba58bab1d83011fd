// What is read from loudness alone: gains, syllables, and where words lie.
#include "pipeline/levels.h"

#include <gmock/gmock.h>

#include <random>

#include "pipeline/setups.h"
#include "pipeline/syllables.h"
#include "pipeline/word_placement.h"

namespace melisma::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;

/// Five seconds for each voice, whose syllables peak at its level five times a second.
Excerpt voices(const std::vector<float>& levels) {
  Excerpt excerpt;
  for (const float level : levels) {
    excerpt.speech.push_back({excerpt.frames(), excerpt.frames() + 480});
    for (int frame = 0; frame < 500; ++frame)
      excerpt.loudness.push_back(level - (frame < 480 && frame % 20 < 12 ? 0 : 30));
  }
  return excerpt;
}

/// At the middle of each voice.
std::vector<float> gains_of(const std::vector<float>& levels, bool fully = false) {
  const Excerpt excerpt = voices(levels);
  const std::vector<Level> parts = levels_of(excerpt, fully);
  int64_t covered = 0;
  for (const Level& part : parts)
    EXPECT_EQ(part.frames.begin, std::exchange(covered, part.frames.end));
  EXPECT_EQ(covered, excerpt.frames());
  const Excerpt heard = amplified(excerpt, parts);
  std::vector<float> gains;
  for (int64_t frame = 250; frame < excerpt.frames(); frame += 500)
    gains.push_back(heard.loudness[frame] - excerpt.loudness[frame]);
  return gains;
}

TEST(Levels, LeaveOrdinarySpeechAndBringTheRestToIt) {
  EXPECT_THAT(gains_of({-15, -30, -10}), ElementsAre(0, 0, 0));
  EXPECT_THAT(gains_of({-15, -55, -15}), ElementsAre(0, 40, 0));
  EXPECT_THAT(gains_of({-75, -45, -15}), ElementsAre(60, 30, 0));
  EXPECT_THAT(gains_of({-75, -80}), ElementsAre(60, 60));
  EXPECT_THAT(gains_of({75}), ElementsAre(-90));
  EXPECT_THAT(gains_of({-15, -30}, true), ElementsAre(0, 15));
}

TEST(Levels, AmplifyNoPause) {
  Excerpt excerpt = voices({-15, -55, -15});
  excerpt.speech.erase(excerpt.speech.begin() + 1);
  EXPECT_THAT(levels_of(excerpt), ElementsAre(Level{{0, 1500}, 0}));
}

std::vector<float> levelled(std::span<const float> samples, size_t chunk) {
  Leveller leveller(true);
  std::vector<float> result;
  for (size_t at = 0; at < samples.size(); at += chunk)
    leveller.push(samples.subspan(at, std::min(chunk, samples.size() - at)), result);
  leveller.finish(result);
  return result;
}

TEST(Leveller, RaisesOnlyTheFaintVoiceHoweverItArrives) {
  const std::vector<float> loud = hello();
  EXPECT_EQ(levelled(loud, 40960), loud);

  std::vector<float> both = loud;
  for (const float sample : loud) both.push_back(sample / 1000);
  const std::vector<float> result = levelled(both, 40960);
  EXPECT_EQ(levelled(both, 777), result);
  ASSERT_EQ(result.size(), both.size());
  EXPECT_TRUE(std::equal(loud.begin(), loud.end() - kSampleRate, result.begin()));
  EXPECT_NEAR(loudness_of(std::span(result).last(loud.size())), -37, 4);
}

TEST(Syllables, AreFoundInSpeechAndNotInSteadyOrLoneSounds) {
  std::vector<float> loudness(1000, -60);
  EXPECT_FALSE(find_syllabic_sound(loudness));
  for (size_t frame = 0; frame < loudness.size(); frame += 100) loudness[frame] = -10;
  EXPECT_FALSE(find_syllabic_sound(loudness));

  loudness.assign(1000, -60);
  std::ranges::copy(voices({-30}).loudness, loudness.begin() + 300);
  const SyllabicSound sound = find_syllabic_sound(loudness).value();
  ASSERT_EQ(sound.regions.size(), 1U);
  EXPECT_NEAR(sound.regions[0].begin, 300, 20);
  EXPECT_NEAR(sound.regions[0].end, 770, 20);
  EXPECT_NEAR(sound.sample.begin, 300, 30);
}

struct Onset {
  std::string text;
  double seconds;
  float focus = 1;
  double last_token = seconds;
};

/// Starts and ends, where there is speech from 1 to 2 s and from 4 to 5 s.
std::vector<double> placed(const std::vector<Onset>& onsets) {
  Excerpt excerpt{0, std::vector<float>(600, -70), {{100, 200}, {400, 500}}};
  std::fill_n(excerpt.loudness.begin() + 100, 100, -20);
  std::fill_n(excerpt.loudness.begin() + 400, 100, -20);
  std::vector<AlignedWord> words;
  words.reserve(onsets.size());
  for (const Onset& onset : onsets)
    words.push_back({{onset.text, onset.seconds}, onset.last_token, onset.focus});
  move_onto_speech(excerpt, words);
  std::vector<double> times;
  for (const Word& word : words) times.insert(times.end(), {word.start, word.end});
  return times;
}

TEST(WordPlacement, WordsLeavePausesAndFillTheRest) {
  EXPECT_THAT(placed({{" one", 0.5}, {" two", 1.55}, {" three", 3.9, 1, 4.5}}),
              ElementsAre(1, 1.5, 1.5, 2, 4, 5));
}

TEST(WordPlacement, AWordThatWasBarelyLookedAtJoinsItsSentence) {
  const auto second_starts = [](const std::string& first, const Onset& second) {
    return placed({{first, 1.05}, second, {" was", 4.15}, {" late.", 4.55}})[2];
  };
  EXPECT_THAT(second_starts(" Yes.", {" It", 1.85, 0.2F}), DoubleNear(4, 0.1));
  EXPECT_THAT(second_starts(" Yes.", {" It", 1.85}), DoubleNear(1.8, 0.01));
  EXPECT_THAT(second_starts(" Oh", {" yes.", 1.85, 0.2F}), DoubleNear(1.8, 0.01));
  EXPECT_THAT(placed({{" It", 1.05}, {" was", 1.35}, {" late.", 4.05, 0.2F}, {" Yes.", 4.25}})[5],
              DoubleNear(2, 0.01));
}

TEST(WordPlacement, NoWordSpansASilenceAndEachLasts) {
  EXPECT_THAT(placed({{" over", 1.05}, {" stretched", 1.55, 1, 4.05}, {" word", 4.05}}),
              ElementsAre(1, 1.5, 1.5, 2, 4, 5));
  EXPECT_THAT(placed({{" a", 1.05}, {" b", 1.05}, {" c", 1.05}}),
              ElementsAre(1, 1.04, 1.04, 1.08, 1.08, 2));
}

TEST(Syllables, WhatIsCalledQuietStaysSoWhateverFollows) {
  std::mt19937 random(1);
  int64_t quiet_frames = 0;
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<float> loudness;
    while (loudness.size() < 2000) {
      const size_t longest = loudness.size() < 1000 ? 300 : 20;
      loudness.resize(loudness.size() + 1 + random() % longest, -static_cast<float>(random() % 30));
    }
    const int64_t quiet = frames_before_syllables(std::span(loudness).first(random() % 2000));
    EXPECT_LE(quiet, find_syllabic_sound(loudness).value().regions.front().begin);
    quiet_frames += quiet;
  }
  EXPECT_GT(quiet_frames, 200 * 100);
}

}  // namespace
}  // namespace melisma::test
