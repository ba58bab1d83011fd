#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "melisma/audio.h"
#include "melisma/tensor.h"

namespace melisma {

// Whisper's units of time: a frame is 10 ms, an encoder position 20 ms and a window 30 s.
inline constexpr int64_t kFrameSamples = 160;
inline constexpr int64_t kFramesPerSecond = kSampleRate / kFrameSamples;
inline constexpr int64_t kFramesPerPosition = 2;
inline constexpr int64_t kWindowFrames = 3000;
inline constexpr int64_t kWindowPositions = kWindowFrames / kFramesPerPosition;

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

/// Frames that are amplified alike, and share a floor.
struct Level {
  FrameRange frames;
  float gain = 0;  ///< Decibels.

  bool operator==(const Level&) const = default;
};

/// What the model takes, from the power in mel bands; both are f32 [frames, mels]. `levels` cover
/// the frames. In place.
void normalise_mel(const Tensor& power, std::span<const Level> levels, const Tensor& out);

/// Whisper's mel spectrogram of audio that arrives in pieces.
class LogMel {
 public:
  LogMel(const Device& device, int mels);

  void push(std::span<const float> samples);
  /// Normalised, f32 [frames, mels]: a frame for every whole kFrameSamples pushed, then frames of
  /// the silence that follows, up to `min_frames` in all. `gain` is in decibels.
  Tensor finish(int64_t min_frames = 0, float gain = 0);
  /// The whole frames, for normalise_mel.
  Tensor finish_as_power();

 private:
  Tensor power_of_first(int64_t frames);
  void transform(int64_t frames);

  Device device_;
  int mels_;
  Tensor hann_window_;
  std::vector<float> pending_;  // From the start of the next frame.
  int64_t samples_ = 0;
  int64_t frames_ = 0;
  std::vector<Tensor> pieces_;
};

}  // namespace melisma
