// The weights of Silero's voice detector, arranged for running many steps at once.
#pragma once

#include <vector>

#include "nn/layers.h"

namespace melisma {

/// A step is 4 frames of 129 magnitudes, which four convolutions bring down to one of 128 channels.
/// With so few frames many taps see only padding, so each output frame is a product of its own over
/// the taps that see data. A row holds one step, frame after frame.
struct SileroWeights {
  struct Product {
    nn::Linear linear;
    int64_t first_input = 0;  ///< The column at which its inputs begin.
  };

  using Layer = std::vector<Product>;  ///< One for each frame that it gives.

  static constexpr int64_t kFrames = 4;
  static constexpr int kFrameLength = 256;
  static constexpr int64_t kBins = kFrameLength / 2 + 1;
  static constexpr int64_t kHidden = 128;

  /// Views, on a CPU device with the default instruction set, of weights that are packed once.
  static SileroWeights on(const Device& cpu);

  Tensor window;              ///< [kFrameLength]
  std::vector<Layer> layers;  ///< The convolutions.
  nn::Lstm lstm;
  std::vector<float> output;  ///< [kHidden]
  float output_bias = 0;
};

}  // namespace melisma
