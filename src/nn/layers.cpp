#include "nn/layers.h"

#include <algorithm>

#include "core/backend.h"

namespace melisma::nn {

void Convolution::apply(const Tensor& x, const Tensor& out, ops::Activation activation,
                        const Tensor& residual) const {
  const auto as_signal = [](const Tensor& rows) { return rows.transpose(0, 1).unsqueeze(0); };
  ops::conv1d(as_signal(x), weights, as_signal(out), {.stride = stride, .padding = taps / 2},
              {bias, activation, residual ? as_signal(residual) : Tensor()});
}

Tensor Loader::copied(const std::string& name, const Shape& shape) const {
  Tensor tensor = Tensor::empty(device_, shape);
  ops::copy(source_(name, shape), tensor);
  return tensor;
}

ops::PackedWeights Loader::packed(const std::string& name, const Shape& shape) const {
  return ops::pack(source_(name, shape), precision_);
}

LayerNorm Loader::norm(const std::string& name, int64_t width) const {
  return {copied(name + ".weight", {width}), copied(name + ".bias", {width})};
}

Linear Loader::linear(const std::string& name, const Shape& shape) const {
  return {packed(name + ".weight", shape), copied(name + ".bias", {shape[0]})};
}

Linear Loader::joined(std::span<const Part> parts, int64_t width) {
  const Shape shape = {std::ssize(parts) * width, width};
  if (!staging_ || staging_.count() < shape.count())
    staging_ = Tensor::empty(device_, {shape.count()});
  const Tensor weights = shaped(staging_, shape);
  const Tensor bias = Tensor::empty(device_, {shape[0]});
  ops::fill(0, bias);
  int64_t first = 0;
  for (const auto& [name, has_bias] : parts) {
    ops::copy(source_(name + ".weight", {width, width}), weights.slice(0, first, first + width));
    if (has_bias) ops::copy(source_(name + ".bias", {width}), bias.slice(0, first, first + width));
    first += width;
  }
  return {ops::pack(weights, precision_), bias};
}

Convolution Loader::convolution(const std::string& name, const Shape& shape, int stride) const {
  auto [weights, bias] = linear(name, shape);
  return {std::move(weights), std::move(bias), static_cast<int>(shape[2]), stride};
}

Convolution Loader::first_convolution(const std::string& name, const Shape& shape,
                                      int stride) const {
  using enum ops::Precision;
  return Loader(source_, device_, precision_ == int8 ? f16 : precision_)
      .convolution(name, shape, stride);
}

Lstm Loader::lstm(const std::string& name, int64_t inputs, int64_t hidden) const {
  const int64_t gates = 4 * hidden;
  const Tensor bias = copied(name + ".bias_ih", {gates});
  ops::add(bias, copied(name + ".bias_hh", {gates}), bias);
  return {{packed(name + ".weight_ih", {gates, inputs}), bias},
          copied(name + ".weight_hh", {gates, hidden})};
}

DType activation_type(const Device& device, ops::Precision precision) {
  // A CPU computes in f32 anyway, and its caches hold the activations.
  return precision == ops::Precision::f32 || device.backend().traits().is_host ? DType::f32
                                                                               : DType::f16;
}

Activations::Activations(const Device& device, DType type, int64_t rows, int64_t width,
                         int64_t hidden)
    : stream(Tensor::empty(device, {rows, width}, type)),
      narrow(Tensor::empty(device, {rows, width}, type)),
      wide_(Tensor::empty(device, {rows * std::max(hidden, 3 * width)}, type)) {}

Activations Activations::first(int64_t rows) const {
  Activations part = *this;
  part.stream = stream.slice(0, 0, rows);
  part.narrow = narrow.slice(0, 0, rows);
  return part;
}

Tensor Activations::project(const LayerNorm& norm, const Linear& linear,
                            ops::Activation activation) const {
  Tensor result = wide({stream.extent(0), linear.weights.outputs()});
  norm.apply(stream, narrow);
  linear.apply(narrow, result, activation);
  return result;
}

}  // namespace melisma::nn
