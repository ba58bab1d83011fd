#pragma once

#include <span>
#include <vector>

#include "pipeline/levels.h"

namespace melisma {

/// The recent samples of a stream, and their loudness. Frames count from the stream's start.
class HeldAudio {
 public:
  void push(std::span<const float> samples) {
    samples_.insert(samples_.end(), samples.begin(), samples.end());
    for (int64_t frame = frames().end; (frame + 1) * kFrameSamples <= end_sample(); ++frame)
      loudness_.push_back(loudness_of(this->samples({frame, frame + 1})));
  }

  /// The whole ones that are held.
  FrameRange frames() const { return {first_frame_, first_frame_ + std::ssize(loudness_)}; }
  int64_t end_sample() const { return first_frame_ * kFrameSamples + std::ssize(samples_); }

  std::span<const float> samples(const FrameRange& range) const {
    return std::span(samples_).subspan((range.begin - first_frame_) * kFrameSamples,
                                       range.size() * kFrameSamples);
  }

  /// For each frame, in decibels.
  std::span<const float> loudness(const FrameRange& range) const {
    return std::span(loudness_).subspan(range.begin - first_frame_, range.size());
  }

  void forget_before(int64_t frame) {
    if (frame <= first_frame_) return;
    samples_.erase(samples_.begin(), samples_.begin() + (frame - first_frame_) * kFrameSamples);
    loudness_.erase(loudness_.begin(), loudness_.begin() + (frame - first_frame_));
    first_frame_ = frame;
  }

 private:
  int64_t first_frame_ = 0;
  std::vector<float> samples_;
  std::vector<float> loudness_;
};

}  // namespace melisma
