// The two networks that tell speakers apart: pyannote's segmentation-3.0, and CAM++.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "melisma/ops.h"
#include "melisma/speakers.h"

namespace melisma {

/// Runs a bounded piece of work, when its turn on the device has come.
using TakeTurn = std::function<void(const std::function<void()>&)>;

/// Immutable.
class SpeakerNetworks {
 public:
  /// Segmentation hears windows of 10 s, and says which of up to three voices speak in each frame.
  static constexpr int64_t kWindowSamples = 160'000;
  static constexpr int64_t kWindowFrames = 589;
  static constexpr int64_t kFrameStep = 270;    ///< In samples.
  static constexpr int64_t kFirstSample = 360;  ///< Of the step in the middle of the first frame.
  /// The voices of each class, as bits.
  static constexpr std::array<uint8_t, 7> kClasses = {0, 1, 2, 4, 3, 5, 6};
  static constexpr int kVoices = 3;

  /// An embedding is made from whole blocks of 40 ms, at least two, and the rest of the last frame.
  static constexpr int64_t piece_samples(int64_t blocks) { return 640 * blocks + 240; }
  static constexpr int64_t kEmbeddingSize = 192;

  /// Throws Error (model), naming the file that is wrong.
  SpeakerNetworks(const SpeakerFiles& files, const Device& device, ops::Precision precision);
  ~SpeakerNetworks();

  /// [windows, kWindowSamples] -> the logits of the classes, [windows, kWindowFrames, 7].
  std::vector<float> segment(std::span<const float> windows, const TakeTurn& take_turn) const;
  /// [pieces, kEmbeddingSize], not normalised. A piece lasts some seconds at most.
  std::vector<float> embed(std::span<const std::vector<float>> pieces,
                           const TakeTurn& take_turn) const;

 private:
  struct Both;
  std::unique_ptr<const Both> both_;
};

}  // namespace melisma
