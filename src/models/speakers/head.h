// The start of CAM++: residual blocks of 3 x 3 convolutions over bands and frames.
#pragma once

#include "models/speakers/named_weights.h"

namespace melisma::speakers {

class Head {
 public:
  static constexpr int64_t kChannels = 32;
  static constexpr int64_t kLastBands = 10;

  /// The floats of room that so many frames need.
  static int64_t room_for(int64_t frames);

  Head(const NamedWeights& weights, ops::Precision precision);

  /// [frames, 80] -> [frames, kChannels * kLastBands]. The frames are a multiple of 4.
  void apply(const Tensor& features, const Tensor& room, const Tensor& out) const;

 private:
  struct Block {
    nn::Linear first;
    nn::Linear second;
    std::optional<nn::Linear> shortcut;  ///< Of a block that halves the bands.
  };

  nn::Linear stem_;
  std::vector<Block> blocks_;
  nn::Linear last_;
};

}  // namespace melisma::speakers
