#pragma once

#include <cmath>

#include "nn/layers.h"

namespace melisma::nn {

/// As a gain and a bias for each channel.
struct BatchNorm {
  static constexpr float kEpsilon = 1e-5F;  ///< PyTorch's default.

  BatchNorm(const Loader& load, const std::string& name, int64_t channels, bool is_affine = true)
      : gains(channels, 1), biases(channels, 0) {
    const auto values = [&](const char* part) {
      return load.stored(name + part, {channels}).to_floats();
    };
    if (is_affine) std::tie(gains, biases) = std::pair(values(".weight"), values(".bias"));
    const std::vector<float> means = values(".running_mean");
    const std::vector<float> variances = values(".running_var");
    for (int64_t i = 0; i < channels; ++i) {
      gains[i] /= std::sqrt(variances[i] + kEpsilon);
      biases[i] -= means[i] * gains[i];
    }
  }

  /// By itself.
  Depthwise layer(const Device& device) const {
    const int64_t channels = std::ssize(gains);
    return {Tensor::from(device, {1, 1, channels}, gains),
            Tensor::from(device, {channels}, biases)};
  }

  /// With the layer before it, whose weights are [channels, ...] and which has no bias.
  Linear after(const Tensor& weights, ops::Precision precision) const {
    const Device& device = weights.device();
    const int64_t channels = std::ssize(gains);
    const Tensor scaled = Tensor::empty(device, weights.shape());
    const Shape rows = {channels, weights.count() / channels};
    ops::multiply(weights.reshape(rows), Tensor::from(device, {channels, 1}, gains),
                  scaled.reshape(rows));
    return {ops::pack(scaled, precision), Tensor::from(device, {channels}, biases)};
  }

  /// With the layer before it, whose weights it changes.
  Depthwise after(Depthwise layer) const {
    const Device& device = layer.weights.device();
    const Shape shape = {std::ssize(gains)};
    std::vector<float> sums = layer.bias ? layer.bias.to_floats() : std::vector<float>(shape[0]);
    for (size_t i = 0; i < sums.size(); ++i) sums[i] = biases[i] + sums[i] * gains[i];
    ops::multiply(layer.weights, Tensor::from(device, shape, gains), layer.weights);
    return {std::move(layer.weights), Tensor::from(device, shape, sums)};
  }

  std::vector<float> gains;
  std::vector<float> biases;
};

}  // namespace melisma::nn
