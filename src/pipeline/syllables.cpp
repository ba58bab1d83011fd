#include "pipeline/syllables.h"

#include <algorithm>
#include <numeric>

namespace melisma {
namespace {

/// A syllable rises and falls by this many decibels. Steady noise, over 30 ms, does by half.
constexpr float kSwing = 7;
/// A deeper swing is no more like speech.
constexpr float kFullSwing = 20;
/// Frames between the syllables of a phrase, at most and at least.
constexpr int64_t kLongestStep = 70;
constexpr int64_t kShortestStep = 8;
constexpr int64_t kHalfSyllable = 15;
constexpr size_t kFewestInPhrase = 5;
constexpr int64_t kSampleFrames = 4 * kFramesPerSecond;

struct Syllable {
  int64_t frame;  ///< Of its peak.
  float swing;    ///< From the valley before it.
};

/// `with_unfinished` adds one that has risen and not yet fallen.
std::vector<Syllable> find_syllables(std::span<const float> loudness,
                                     bool with_unfinished = false) {
  std::vector<Syllable> syllables;
  float valley = INFINITY;
  float peak = -INFINITY;
  int64_t peak_frame = 0;
  for (int64_t frame = 1; frame + 1 < std::ssize(loudness); ++frame) {
    const float level = std::accumulate(&loudness[frame - 1], &loudness[frame - 1] + 3, 0.0F) / 3;
    if (peak - valley >= kSwing && peak - level >= kSwing) {
      if (syllables.empty() || peak_frame - syllables.back().frame >= kShortestStep)
        syllables.push_back({peak_frame, std::min(peak - valley, kFullSwing)});
      valley = peak = level;
    }
    if (level < valley) valley = peak = level;
    if (level > peak) {
      peak = level;
      peak_frame = frame;
    }
  }
  if (with_unfinished && peak - valley >= kSwing) syllables.push_back({peak_frame, 0});
  return syllables;
}

}  // namespace

FrameRange find_fringe(std::span<const float> loudness, float voice, size_t fewest) {
  constexpr int64_t kLongestFringe = 150;
  constexpr float kMostFainter = 10;
  std::vector<int64_t> run;
  for (const Syllable& syllable : find_syllables(loudness)) {
    if (syllable.frame - (run.empty() ? 0 : run.back()) > kLongestStep) break;
    if (loudness[syllable.frame] >= voice - kMostFainter) run.push_back(syllable.frame);
  }
  if (run.size() < fewest || run.back() > kLongestFringe) return {};
  return FrameRange{run[0] - kHalfSyllable, run.back() + kHalfSyllable}.within(
      {0, std::ssize(loudness)});
}

int64_t frames_before_syllables(std::span<const float> loudness) {
  const std::vector<Syllable> syllables = find_syllables(loudness, true);
  const auto pair = std::ranges::adjacent_find(syllables, [](Syllable first, Syllable second) {
    return second.frame - first.frame <= kLongestStep;
  });
  // The last frame is not judged yet, and a syllable there could pair with one a step earlier.
  const int64_t undecided = std::ssize(loudness) - 1 - kLongestStep;
  const int64_t first = pair == syllables.end() ? undecided : std::min(undecided, pair->frame);
  return std::max<int64_t>(0, first - kHalfSyllable);
}

std::optional<SyllabicSound> find_syllabic_sound(std::span<const float> loudness) {
  const std::vector<Syllable> syllables = find_syllables(loudness);
  const FrameRange all{0, std::ssize(loudness)};
  SyllabicSound sound;
  float best = 0;
  for (size_t first = 0, end = 1; end <= syllables.size(); ++end) {
    if (end < syllables.size() && syllables[end].frame - syllables[end - 1].frame <= kLongestStep)
      continue;
    if (end - first >= 2) {
      sound.regions.push_back(FrameRange{syllables[first].frame - kHalfSyllable,
                                         syllables[end - 1].frame + kHalfSyllable}
                                  .within(all));
    }
    for (size_t from = first; from + kFewestInPhrase <= end; ++from) {
      const int64_t begin = syllables[from].frame - 2 * kHalfSyllable;
      const FrameRange sample = FrameRange{begin, begin + kSampleFrames}.within(all);
      float merit = 0;
      for (size_t i = from; i < syllables.size() && syllables[i].frame < sample.end; ++i)
        merit += syllables[i].swing;
      if (merit > best) {
        best = merit;
        sound.sample = sample;
        sound.phrase = sound.regions.back();
      }
    }
    first = end;
  }
  if (best == 0) return {};
  return sound;
}

}  // namespace melisma
