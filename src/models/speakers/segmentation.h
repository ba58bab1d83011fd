// pyannote's segmentation-3.0: band-pass filters and two convolutions, four LSTM layers that run
// both ways, and three linear ones.
#pragma once

#include "models/speaker_networks.h"
#include "models/speakers/named_weights.h"

namespace melisma::speakers {

class Segmentation {
 public:
  Segmentation(const NamedWeights& weights, ops::Precision precision);

  std::vector<float> run(std::span<const float> windows, const TakeTurn& take_turn) const;

 private:
  struct Stage {
    nn::Linear convolution;
    nn::Depthwise affine;  ///< Of the instance norm.
  };
  struct Direction {
    nn::Linear input;
    ops::PackedWeights recurrent;
  };
  struct Room;

  /// As `run`, all at once.
  std::vector<float> classify(std::span<const float> windows) const;
  /// Writes one window's [kWindowFrames, 60].
  void extract(std::span<const float> window, const Room& room, const Tensor& out) const;
  /// Pools [frames, channels] by 3, then normalises and activates it.
  void finish_stage(size_t stage, const Tensor& x, const Room& room, const Tensor& out) const;
  void leak(const Tensor& x, const Tensor& spare, const Tensor& out) const;
  /// [frames, windows, inputs] -> [frames, windows, 128].
  void recur(const Direction& layer, bool backwards, const Tensor& x, const Tensor& out) const;

  Device device_;
  Tensor ones_;
  Tensor zeros_;
  Tensor slope_;
  std::vector<Stage> stages_;
  std::vector<std::array<Direction, 2>> lstms_;
  std::vector<nn::Linear> linears_;
};

}  // namespace melisma::speakers
