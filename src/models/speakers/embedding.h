// CAM++: a head of convolutions, three dense blocks whose layers are gated by their context, and
// statistics over time.
#pragma once

#include "models/speaker_networks.h"
#include "models/speakers/filter_bank.h"
#include "models/speakers/head.h"

namespace melisma::speakers {

class Embedding {
 public:
  Embedding(const NamedWeights& weights, ops::Precision precision);

  std::vector<float> run(std::span<const std::vector<float>> pieces,
                         const TakeTurn& take_turn) const;

 private:
  struct DenseLayer {
    nn::Depthwise norm;
    nn::Linear narrowing;
    nn::Linear local;
    nn::Linear context;
    nn::Linear gate;
  };
  struct DenseBlock {
    std::vector<DenseLayer> layers;
    int dilation = 1;
    nn::Depthwise norm;
    nn::Linear transition;
  };
  struct Room;
  class Pass;

  Device device_;
  FilterBank filter_bank_;
  Head head_;
  nn::Linear delays_;
  std::vector<DenseBlock> blocks_;
  nn::Depthwise last_norm_;
  nn::Linear projection_;
};

}  // namespace melisma::speakers
