// The published models' shapes with random weights, which need no download.
#pragma once

#include "models/recogniser.h"
#include "models/whisper/checkpoint.h"

namespace melisma::report {

/// Whatever tensor is asked for, as a view of one pool. Gains and variances are positive.
class RandomWeights {
 public:
  static constexpr float kLargest = 0.03F;  ///< Of any but those.

  /// `largest` counts the elements of the largest tensor.
  RandomWeights(const Device& device, int64_t largest);
  Tensor operator()(const std::string& name, const Shape& shape) const;

 private:
  Tensor weights_;
  Tensor gains_;
};

/// `turbo`, `large-v3` or `miniature`.
whisper::ModelShape whisper_shape(std::string_view name);

/// In f16. One of those, `parakeet` or `parakeet-miniature`.
std::shared_ptr<const Recogniser> random_recogniser(std::string_view name, const Device& device);

}  // namespace melisma::report
