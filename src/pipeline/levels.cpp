#include "pipeline/levels.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "pipeline/syllables.h"

namespace melisma {
namespace {

// Levels are those of the loudest 10 to 30 ms nearby, in decibels of full scale. Speech that is
// recorded with care lies near kUsualLevel.
constexpr float kUsualLevel = -15;
constexpr float kLoudestOrdinary = 3;
constexpr float kQuietestForTheDetector = -30;
constexpr float kQuietestForTheModel = -40;
/// Beside a voice that is louder by this much, the model begins to pass over another.
constexpr float kMasking = 22;
/// Syllables of one voice differ by this much.
constexpr float kSyllableRange = 10;
/// Digital silence. It is under the noise of 24-bit audio.
constexpr float kSilence = -160;

constexpr size_t kStepSamples = 512;
/// Shorter quiet is a pause in the speech around it, and keeps that level.
constexpr size_t kPauseSteps = 48;
constexpr size_t kPauseFrames = 100;
/// A louder voice dies away within this many frames, and a voice says something in as many.
constexpr int64_t kEchoFrames = 25;

/// The level at `index`: the least, over every run of `width` values that holds it, of the run's
/// maximum. That fills the valleys narrower than `width`, and keeps the edges of wider ones sharp.
float level_at(std::span<const float> loudness, size_t index, size_t width) {
  if (loudness.size() <= width) return std::ranges::max(loudness);
  // Growing on the quieter side finds the best run.
  float level = loudness[index];
  for (size_t begin = index, end = index + 1; end - begin < width;) {
    const bool left = end == loudness.size() || (begin > 0 && loudness[begin - 1] < loudness[end]);
    level = std::max(level, loudness[left ? --begin : end++]);
  }
  return level;
}

/// Replaces the values with the `best` of each run of `width`, of which there are fewer.
void take_best_of_runs(std::vector<float>& values, size_t width, const auto& best) {
  for (size_t covered = 1; covered < width;) {
    const size_t step = std::min(covered, width - covered);
    for (size_t i = 0; i + step < values.size(); ++i) values[i] = best(values[i], values[i + step]);
    values.resize(values.size() - step);
    covered += step;
  }
}

/// level_at each index.
std::vector<float> all_levels(std::vector<float> loudness, size_t width) {
  width = std::min(width, loudness.size());
  take_best_of_runs(loudness, width, std::ranges::max);
  loudness.insert(loudness.begin(), width - 1, INFINITY);
  loudness.insert(loudness.end(), width - 1, INFINITY);
  take_best_of_runs(loudness, width, std::ranges::min);
  return loudness;
}

/// The greatest loudness of the speech in a range.
float peak_of_speech(const Excerpt& excerpt, const FrameRange& range) {
  float peak = kSilence;
  for (const FrameRange& region : excerpt.speech) {
    const FrameRange part = region.within(range);
    for (int64_t frame = part.begin; frame < part.end; ++frame)
      peak = std::max(peak, excerpt.loudness[frame]);
  }
  return peak;
}

/// The longest runs within `range` whose level is below `ceiling`.
std::vector<FrameRange> runs_below(std::span<const float> levels, const FrameRange& range,
                                   float ceiling) {
  std::vector<FrameRange> runs;
  for (int64_t frame = range.begin; frame < range.end; ++frame) {
    if (levels[frame] >= ceiling) continue;
    if (runs.empty() || runs.back().end != frame) runs.push_back({frame, frame});
    ++runs.back().end;
  }
  return runs;
}

/// Appends the parts of `range`, whose loudest frames have `gain`.
void divide(const Excerpt& excerpt, std::span<const float> levels, const FrameRange& range,
            float gain, float masking, std::vector<Level>& parts) {
  const auto peak_of = [&](const FrameRange& part) {
    return std::ranges::max(levels.subspan(part.begin, part.size()));
  };
  const auto core_of = [](const FrameRange& run) {
    return FrameRange{run.begin + kEchoFrames, run.end - kEchoFrames / 2};
  };
  const auto holds_speech = [&](const FrameRange& run) {
    return excerpt.speech_frames(core_of(run)) >= kEchoFrames &&
           (excerpt.pauses_known ||
            find_syllabic_sound(std::span(excerpt.loudness).subspan(run.begin, run.size())));
  };
  const float top = peak_of(range);
  int64_t done = range.begin;
  // A voice that is masked somewhere is amplified as a whole, with its louder syllables.
  for (FrameRange run : runs_below(levels, range, top - masking + kSyllableRange / 2)) {
    if (std::ranges::none_of(runs_below(levels, run, top - masking), holds_speech)) continue;
    const float peak = peak_of_speech(excerpt, core_of(run));
    while (levels[run.begin] > peak && run.size() > 1) ++run.begin;
    while (levels[run.end - 1] > peak && run.size() > 1) --run.end;
    if (peak <= kSilence || !holds_speech(run)) continue;
    if (run.begin > done) parts.push_back({{done, run.begin}, gain});
    const float target = std::min(top + gain, kUsualLevel);
    divide(excerpt, levels, run, std::max(gain, target - peak), masking, parts);
    done = run.end;
  }
  if (done < range.end) parts.push_back({{done, range.end}, gain});
}

}  // namespace

float loudness_of(std::span<const float> samples) {
  const float energy = std::transform_reduce(samples.begin(), samples.end(), samples.begin(), 0.0F);
  return std::max(kSilence, 10 * std::log10(energy / static_cast<float>(samples.size())));
}

float gain_for(std::span<const float> samples) {
  float top = kSilence;
  for (; samples.size() >= kFrameSamples; samples = samples.subspan(kFrameSamples))
    top = std::max(top, loudness_of(samples.first(kFrameSamples)));
  return kUsualLevel - top;
}

std::vector<Level> levels_of(const Excerpt& excerpt, bool fully) {
  const std::vector<float> levels = all_levels(excerpt.loudness, kPauseFrames);
  const float top = std::ranges::max(levels);
  const float quietest = fully ? kUsualLevel - kSyllableRange : kQuietestForTheModel;
  const bool stays = top <= kSilence || (top >= quietest && top <= kLoudestOrdinary);
  std::vector<Level> parts;
  divide(excerpt, levels, {0, excerpt.frames()}, stays ? 0 : kUsualLevel - top,
         fully ? kMasking - kSyllableRange : kMasking, parts);
  return parts;
}

Excerpt amplified(Excerpt excerpt, std::span<const Level> levels) {
  for (const auto& [frames, gain] : levels) {
    for (int64_t frame = frames.begin; frame < frames.end; ++frame) excerpt.loudness[frame] += gain;
  }
  return excerpt;
}

void Leveller::push(std::span<const float> samples, std::vector<float>& levelled) {
  pending_.insert(pending_.end(), samples.begin(), samples.end());
  for (size_t step = loudness_.size() - released_; (step + 1) * kStepSamples <= pending_.size();
       ++step) {
    loudness_.push_back(
        loudness_of(std::span(pending_).subspan(step * kStepSamples, kStepSamples)));
  }
  release(looks_ahead_ ? kPauseSteps : 0, levelled);
}

void Leveller::finish(std::vector<float>& levelled) {
  const size_t rest = pending_.size() % kStepSamples;
  if (rest > 0) loudness_.push_back(loudness_of(std::span(pending_).last(rest)));
  release(0, levelled);
}

void Leveller::release(size_t held_steps, std::vector<float>& levelled) {
  size_t taken = 0;
  for (; released_ + held_steps < loudness_.size(); ++released_) {
    const float level = level_at(loudness_, released_, kPauseSteps);
    const float wanted = std::clamp(level, kQuietestForTheDetector, kLoudestOrdinary);
    const float gain = std::pow(10.0F, (wanted - level) / 20);
    // It falls at once, so that an onset is not amplified, and rises without a click.
    const float first = gain_ > 0 ? std::min(gain_, gain) : gain;
    const size_t count = std::min(kStepSamples, pending_.size() - taken);
    levelled.insert(levelled.end(), &pending_[taken], &pending_[taken] + count);
    const std::span<float> step = std::span(levelled).last(count);
    if (first != 1 || gain != 1) {
      for (size_t i = 0; i < count; ++i) step[i] *= first + (gain - first) * i / kStepSamples;
    }
    gain_ = gain;
    taken += count;
  }
  pending_.erase(pending_.begin(), pending_.begin() + static_cast<ptrdiff_t>(taken));
  const size_t forgotten = released_ - std::min(released_, kPauseSteps);
  loudness_.erase(loudness_.begin(), loudness_.begin() + static_cast<ptrdiff_t>(forgotten));
  released_ -= forgotten;
}

}  // namespace melisma
