// Parakeet's features: the power in mel bands, of audio whose high notes are emphasised.
#pragma once

#include <vector>

#include "models/parakeet/network.h"

namespace melisma::parakeet {

class MelPower final : public Features {
 public:
  explicit MelPower(const Network& network) : network_(network) {}

  void push(std::span<const float> samples) override;
  Tensor finish_excerpt() override;

 private:
  const Network& network_;
  std::vector<float> samples_ = {0};  // The silence before the first is its predecessor.
};

/// What the encoder takes: the logarithm of the power at these levels, standardised in each band.
void standardise_mel(const Tensor& power, std::span<const Level> levels, const Tensor& out);

}  // namespace melisma::parakeet
