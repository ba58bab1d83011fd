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

  Tensor copied(const std::string& name, const Shape& shape) const {
    Tensor copy = Tensor::empty(device, shape);
    ops::copy((*this)(name, shape), copy);
    return copy;
  }
};

inline Tensor filled(const Device& device, const Shape& shape, float value) {
  Tensor tensor = Tensor::empty(device, shape);
  ops::fill(value, tensor);
  return tensor;
}

/// Convolves along the second-last axis of [batch, frames, channels], or of [frames, channels].
inline void convolve(const Tensor& x, const nn::Linear& layer, const ops::ConvAxis& axis,
                     const Tensor& out, ops::Activation activation = ops::Activation::none,
                     const Tensor& residual = {}) {
  const auto as_signal = [](const Tensor& rows) {
    return !rows ? rows : (rows.rank() == 2 ? rows.unsqueeze(0) : rows).transpose(1, 2);
  };
  ops::conv1d(as_signal(x), layer.weights, as_signal(out), axis,
              {layer.bias, activation, as_signal(residual)});
}

}  // namespace melisma::speakers
