#pragma once

#include <span>
#include <vector>

#include "models/recogniser.h"

namespace melisma::whisper {

// An encoder position is 20 ms, and a window 30 s.
inline constexpr int64_t kFramesPerPosition = 2;
inline constexpr int64_t kWindowFrames = 3000;
inline constexpr int64_t kWindowPositions = kWindowFrames / kFramesPerPosition;

/// What the model takes, from the power in mel bands; both are f32 [frames, mels]. `levels` cover
/// the frames. In place.
void normalise_mel(const Tensor& power, std::span<const Level> levels, const Tensor& out);

/// Whisper's mel spectrogram of audio that arrives in pieces.
class LogMel final : public Features {
 public:
  LogMel(const Device& device, int mels);

  void push(std::span<const float> samples) override;
  /// Power, for normalise_mel.
  Tensor finish_excerpt() override;
  /// Normalised, with a floor that depends on all of it.
  Tensor finish_recording(int64_t min_frames, float gain) override;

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

}  // namespace melisma::whisper
