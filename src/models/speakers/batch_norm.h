#pragma once

#include <cmath>

#include "models/speakers/named_weights.h"

namespace melisma::speakers {

/// As a gain and a bias for each channel.
struct BatchNorm {
  BatchNorm(const NamedWeights& weights, const std::string& name, int64_t channels,
            bool is_affine = true)
      : gains(channels, 1), biases(channels, 0) {
    const auto values = [&](const char* part) {
      return weights(name + part, {channels}).to_floats();
    };
    if (is_affine) std::tie(gains, biases) = std::pair(values(".weight"), values(".bias"));
    const std::vector<float> means = values(".running_mean");
    const std::vector<float> variances = values(".running_var");
    for (int64_t i = 0; i < channels; ++i) {
      gains[i] /= std::sqrt(variances[i] + 1e-5F);
      biases[i] -= means[i] * gains[i];
    }
  }

  /// By itself.
  nn::Depthwise layer(const Device& device) const {
    const int64_t channels = std::ssize(gains);
    return {Tensor::from(device, {1, 1, channels}, gains),
            Tensor::from(device, {channels}, biases)};
  }

  /// With the layer before it, whose weights are [channels, ...] and which has no bias.
  nn::Linear after(const Tensor& weights, ops::Precision precision) const {
    const Device& device = weights.device();
    const int64_t channels = std::ssize(gains);
    const Tensor scaled = Tensor::empty(device, weights.shape());
    const Shape rows = {channels, weights.count() / channels};
    ops::multiply(weights.reshape(rows), Tensor::from(device, {channels, 1}, gains),
                  scaled.reshape(rows));
    return {ops::pack(scaled, precision), Tensor::from(device, {channels}, biases)};
  }

  std::vector<float> gains;
  std::vector<float> biases;
};

}  // namespace melisma::speakers
