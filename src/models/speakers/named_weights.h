#pragma once

#include "nn/layers.h"

namespace melisma::speakers {

/// The tensors of a network whose shapes are fixed.
struct NamedWeights {
  nn::Loader::Source source;
  Device device;

  Tensor operator()(const std::string& name, const Shape& shape) const {
    return source(name, shape);
  }

  nn::Loader loader(ops::Precision precision = ops::Precision::f32) const {
    return {std::cref(*this), device, precision};
  }
};

inline Tensor filled(const Device& device, const Shape& shape, float value) {
  Tensor tensor = Tensor::empty(device, shape);
  ops::fill(value, tensor);
  return tensor;
}

}  // namespace melisma::speakers
