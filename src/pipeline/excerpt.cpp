#include "pipeline/excerpt.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace melisma {
namespace {

/// Quiet must last this many frames, or it could be the closure of a consonant.
constexpr int64_t kQuietSpan = 15;
/// Frames of speech. Less says too little of its language; more is divided even with no pause.
constexpr int64_t kShortestStretch = 150;
constexpr int64_t kLongestStretch = 800;

std::vector<FrameRange> pauses_of(const Excerpt& excerpt) {
  const std::vector<FrameRange>& speech = excerpt.speech;
  std::vector<FrameRange> pauses;
  for (size_t i = 1; i < speech.size(); ++i) pauses.push_back({speech[i - 1].end, speech[i].begin});
  return pauses;
}

}  // namespace

std::vector<FrameRange> regions_within(std::span<const FrameRange> regions,
                                       const FrameRange& range) {
  std::vector<FrameRange> parts;
  for (const FrameRange& region : regions) {
    const FrameRange part = region.within(range);
    if (part.size() > 0) parts.push_back(part.shifted(-range.begin));
  }
  return parts;
}

int64_t Excerpt::speech_frames(const FrameRange& range) const {
  int64_t frames = 0;
  for (const FrameRange& region : speech) frames += region.within(range).size();
  return frames;
}

int64_t Excerpt::best_cut(const FrameRange& range) const {
  const std::vector<FrameRange> pauses = regions_within(pauses_of(*this), range);
  if (!pauses.empty()) {
    const FrameRange longest = std::ranges::max(pauses, {}, &FrameRange::size);
    return range.begin + std::midpoint(longest.begin, longest.end);
  }
  int64_t best = std::midpoint(range.begin, range.end);
  float least = INFINITY;
  for (int64_t frame = range.begin; frame + kQuietSpan <= range.end; ++frame) {
    const float sum = std::accumulate(&loudness[frame], &loudness[frame] + kQuietSpan, 0.0F);
    if (sum <= least) {
      least = sum;
      best = frame + kQuietSpan / 2;
    }
  }
  return best;
}

int64_t Excerpt::middle_cut() const {
  const FrameRange middle{frames() / 3, frames() * 2 / 3};
  const FrameRange wider{frames() / 6, frames() * 5 / 6};
  const auto has_pause = [&](const FrameRange& range) {
    return !regions_within(pauses_of(*this), range).empty();
  };
  return best_cut(has_pause(middle) || !has_pause(wider) ? middle : wider);
}

std::vector<FrameRange> Excerpt::silences() const {
  std::vector<FrameRange> found;
  for (const FrameRange& pause : pauses_of(*this)) {
    const FrameRange middle{pause.begin + kFramesPerSecond, pause.end - kFramesPerSecond};
    if (middle.size() >= kFramesPerSecond / 2) found.push_back(middle);
  }
  return found;
}

Excerpt Excerpt::part(const FrameRange& range) const {
  const auto later = std::ranges::upper_bound(speech, range.end, {}, &FrameRange::end);
  return {start + range.begin,
          {loudness.begin() + range.begin, loudness.begin() + range.end},
          regions_within(speech, range),
          (later == speech.end() ? next_speech : std::max(later->begin, range.end)) - range.begin,
          pauses_known};
}

std::vector<FrameRange> Excerpt::stretches(size_t count) const {
  std::vector<FrameRange> pauses = pauses_of(*this);
  std::ranges::stable_sort(pauses, std::greater(), &FrameRange::size);

  std::vector<FrameRange> found = {{speech.front().begin, speech.back().end}};
  const auto divide_at = [&](const FrameRange& pause) {
    const auto whole = std::ranges::lower_bound(found, pause.end, {}, &FrameRange::end);
    const FrameRange before{whole->begin, pause.begin};
    const FrameRange after{pause.end, whole->end};
    if (found.size() == count ||
        std::min(speech_frames(before), speech_frames(after)) < kShortestStretch) {
      return false;
    }
    *whole = after;
    found.insert(whole, before);
    return true;
  };
  std::ranges::for_each(pauses, divide_at);
  while (true) {
    const FrameRange longest = std::ranges::max(found, {}, &FrameRange::size);
    if (longest.size() <= kLongestStretch) return found;
    const int64_t cut =
        best_cut({longest.begin + 2 * kShortestStretch, longest.end - 2 * kShortestStretch});
    if (!divide_at({cut, cut})) return found;
  }
}

}  // namespace melisma
