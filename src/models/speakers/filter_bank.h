// Kaldi's log mel filter bank, as CAM++ was trained on it.
#pragma once

#include "nn/layers.h"

namespace melisma::speakers {

class FilterBank {
 public:
  static constexpr int64_t kBands = 80;

  explicit FilterBank(const Device& device);

  static int64_t frames_of(int64_t samples);
  /// [frames, kBands], each less its mean, from samples whose count is a multiple of 80.
  Tensor apply(std::span<const float> samples) const;

 private:
  Device device_;
  nn::Linear transform_;  // To the real parts of the bins, and then the imaginary ones.
  nn::Linear bands_;
};

}  // namespace melisma::speakers
