#pragma once

#include "nn/layers.h"
#include "weights/stored_tensor.h"

namespace melisma::speakers {

/// The tensors of one file, for a network whose shapes are fixed.
struct NamedWeights {
  ModelFile file;
  StoredTensors tensors;
  std::string_view network;  ///< What messages call it.
  Device device;

  Tensor operator()(const std::string& name, const Shape& shape) const {
    const auto found = tensors.find(name);
    if (found == tensors.end())
      reject(file.name(), "is not {}: it has no tensor {}", network, quote(name));
    return found->second.load(shape, device);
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
