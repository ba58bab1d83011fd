// The clock that features, windows and word times share, whatever the model.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "melisma/audio.h"

namespace melisma {

/// A frame is 10 ms.
inline constexpr int64_t kFrameSamples = 160;
inline constexpr int64_t kFramesPerSecond = kSampleRate / kFrameSamples;
/// Later than any audio lasts.
inline constexpr int64_t kNever = int64_t{1} << 40;

inline double seconds_of(int64_t frames) { return static_cast<double>(frames) / kFramesPerSecond; }
inline int64_t nearest_frame(double seconds) { return std::llrint(seconds * kFramesPerSecond); }

/// Frames [begin, end).
struct FrameRange {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  /// What lies in both, which is empty if they do not meet.
  FrameRange within(const FrameRange& other) const {
    const int64_t first = std::max(begin, other.begin);
    return {first, std::max(first, std::min(end, other.end))};
  }
  FrameRange shifted(int64_t frames) const { return {begin + frames, end + frames}; }
  bool operator==(const FrameRange&) const = default;
};

}  // namespace melisma
