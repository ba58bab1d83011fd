#include <gmock/gmock.h>

#include <future>

#include "models/speech_regions.h"
#include "models/voice_detector.h"
#include "property.h"
#include "support/fixture.h"

namespace melisma::test {
namespace {

using Regions = std::vector<SpeechRegion>;
constexpr int64_t kStep = VoiceDetector::kStep;

std::vector<float> read_clip() {
  std::vector<float> samples(20 * kSampleRate);
  samples.resize(open_audio(MELISMA_SOURCE_DIR "/samples/hello.flac")->read(samples));
  return samples;
}

std::vector<float> detect(std::span<const float> samples, size_t chunk, int helpers = 0) {
  VoiceDetector detector(helpers);
  std::vector<float> probabilities;
  for (size_t i = 0; i < samples.size(); i += chunk) {
    detector.push(samples.subspan(i, std::min(chunk, samples.size() - i)), probabilities);
  }
  detector.finish(probabilities);
  return probabilities;
}

TEST(VoiceDetector, AgreesWithSilerosOwnModel) {
  const std::vector<float> expected = read_fixture("voice_detection.json")["probabilities"];
  EXPECT_THAT(detect(read_clip(), 1 << 20), testing::Pointwise(testing::FloatNear(2e-5), expected));
}

TEST(VoiceDetector, GivesTheSameBitsForAnyChunksOnAnyThread) {
  const std::vector<float> clip = read_clip();
  std::vector<std::future<std::vector<float>>> runs;
  for (const size_t chunk : {100, 512, 513, 16000, 96 * 512}) {
    runs.push_back(std::async(std::launch::async, [&, chunk] { return detect(clip, chunk); }));
  }
  const std::vector<float> whole = detect(clip, clip.size());
  for (auto& run : runs) EXPECT_EQ(run.get(), whole);
}

TEST(VoiceDetector, GivesTheSameBitsWithHelpers) {
  std::vector<float> samples;
  for (const std::vector<float>& clip : std::vector(7, read_clip()))
    samples.insert(samples.end(), clip.begin(), clip.end());
  const std::vector<float> alone = detect(samples, 16000);
  for (const int helpers : {1, 4}) {
    for (const size_t chunk : {size_t{30'001}, samples.size()})
      EXPECT_EQ(detect(samples, chunk, helpers), alone);
  }
}

TEST(VoiceDetector, GivesOneProbabilityForEachStepBegunAndHearsNothingInSilence) {
  for (const auto& [samples, steps] : {std::pair{0, 0}, {1, 1}, {512, 1}, {513, 2}, {51200, 100}}) {
    const std::vector<float> probabilities = detect(std::vector<float>(samples), 4000);
    EXPECT_THAT(probabilities, testing::SizeIs(steps));
    EXPECT_THAT(probabilities, testing::Each(testing::Lt(0.1)));
  }
}

TEST(SpeechRegionFinder, AgreesWithSilerosOwnRules) {
  const nlohmann::json fixture = read_fixture("voice_detection.json");
  ASSERT_FALSE(fixture["cases"].empty());
  for (const nlohmann::json& settings : fixture["cases"]) {
    SpeechRegionFinder finder({.threshold = settings["threshold"],
                               .min_speech = settings["min_speech"],
                               .min_silence = settings["min_silence"]});
    Regions regions;
    finder.push(fixture["probabilities"].get<std::vector<float>>(), regions);
    finder.finish(fixture["samples"], regions);
    Regions expected;
    for (const nlohmann::json& pair : settings["regions"]) expected.push_back({pair[0], pair[1]});
    EXPECT_EQ(regions, expected) << settings;
  }
}

TEST(SpeechRegionFinder, EndsSpeechBelowTheExitThreshold) {
  const auto end_with = [](std::optional<double> exit_threshold) {
    SpeechRegionFinder finder(
        {.min_speech = 0, .min_silence = 0, .exit_threshold = exit_threshold});
    Regions regions;
    finder.push(std::vector<float>{1, 0.4F, 0.3F, 0.1F}, regions);
    return regions.at(0).end / kStep;
  };
  EXPECT_EQ(end_with(0.45), 1);
  EXPECT_EQ(end_with({}), 2);
  EXPECT_EQ(end_with(0.2), 3);
}

TEST(SpeechRegionFinder, OpensOnlyOnceSpeechIsLongEnoughToKeep) {
  SpeechRegionFinder finder({});
  Regions regions;
  finder.push(std::vector<float>{0, 0, 1, 1}, regions);
  EXPECT_EQ(finder.settled(), 2 * kStep);
  EXPECT_EQ(finder.open_since(), std::nullopt);
  finder.push(std::vector<float>{1, 0.4F, 1, 0, 0}, regions);
  EXPECT_EQ(finder.settled(), 7 * kStep);
  EXPECT_EQ(finder.open_since(), 2 * kStep);
  finder.push(std::vector<float>{0, 0, 0}, regions);
  EXPECT_EQ(regions, (Regions{{2 * kStep, 7 * kStep}}));
  EXPECT_EQ(finder.settled(), 12 * kStep);
}

/// The parts of the regions that lie before `limit`.
Regions before(int64_t limit, Regions regions) {
  std::erase_if(regions, [&](const SpeechRegion& region) { return region.begin >= limit; });
  for (SpeechRegion& region : regions) region.end = std::min(region.end, limit);
  return regions;
}

TEST(SpeechRegionFinder, NeverTakesBackWhatIsSettled) {
  check_property([] {
    const auto probabilities =
        *rc::gen::container<std::vector<float>>(rc::gen::element(0.0F, 0.0F, 0.4F, 1.0F));
    SpeechRegionFinder finder({.min_speech = *rc::gen::element(0.0, 0.1, 0.25),
                               .min_silence = *rc::gen::element(0.0, 0.1)});
    Regions regions;
    std::vector<std::pair<int64_t, Regions>> claims = {{0, {}}};
    for (const float probability : probabilities) {
      finder.push({&probability, 1}, regions);
      RC_ASSERT(finder.settled() >= claims.back().first);
      claims.emplace_back(finder.settled(), regions);
      if (const auto begin = finder.open_since()) {
        claims.back().second.push_back({*begin, finder.settled()});
      }
    }
    finder.finish(std::ssize(probabilities) * kStep - *rc::gen::element(0, 511), regions);
    for (const auto& [settled, claimed] : claims) RC_ASSERT(before(settled, regions) == claimed);
  });
}

}  // namespace
}  // namespace melisma::test
