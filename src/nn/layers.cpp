#include "nn/layers.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/backend.h"

namespace melisma::nn {

Linear::Linear(ops::PackedWeights weights, const Tensor& bias)
    : weights(std::move(weights)), bias(bias) {
  if (!bias) return;
  const DType type = activation_type(bias.device(), this->weights.precision);
  if (type != bias.dtype())
    ops::copy(bias, this->bias = Tensor::empty(bias.device(), bias.shape(), type));
}

void convolve(const Tensor& x, const Linear& layer, const ops::ConvAxis& axis, const Tensor& out,
              ops::Activation activation, const Tensor& residual) {
  const auto as_signal = [](const Tensor& rows) {
    return !rows ? rows : (rows.rank() == 2 ? rows.unsqueeze(0) : rows).transpose(1, 2);
  };
  ops::conv1d(as_signal(x), layer.weights, as_signal(out), axis,
              {layer.bias, activation, as_signal(residual)});
}

void Depthwise::apply(const Tensor& x, const Tensor& out, int stride,
                      ops::Activation activation) const {
  const auto as_planes = [](const Tensor& pixels) {
    return pixels.transpose(1, 2).transpose(0, 1);
  };
  const auto along = [&](int axis) {
    return ops::ConvAxis{stride, static_cast<int>(weights.extent(axis) / 2)};
  };
  ops::depthwise_conv(as_planes(x).unsqueeze(0), as_planes(weights), as_planes(out).unsqueeze(0),
                      {along(0), along(1), bias, activation});
}

Tensor Loader::staging(const Shape& shape) {
  if (!staging_ || staging_.count() < shape.count())
    staging_ = Tensor::empty(device_, {shape.count()});
  return shaped(staging_, shape);
}

Tensor Loader::copied(const std::string& name, const Shape& shape) const {
  Tensor tensor = Tensor::empty(device_, shape);
  ops::copy(source_(name, shape), tensor);
  return tensor;
}

ops::PackedWeights Loader::pack(std::string_view name, const Shape& shape, float scale,
                                const std::function<Tensor()>& weights) const {
  const auto storage = [&] { return ops::pack(weights(), precision_, scale).storage; };
  if (cache_ == nullptr) return {shape, precision_, storage()};
  const std::string label =
      fmt::format("{} {} {} {}", name, to_string(shape), static_cast<int>(precision_), scale);
  return {shape, precision_, cache_->storage(label, storage)};
}

ops::PackedWeights Loader::packed(const std::string& name, const Shape& shape, float scale) const {
  return pack(name, shape, scale, [&] { return source_(name, shape); });
}

LayerNorm Loader::norm(const std::string& name, int64_t width) const {
  return {copied(name + ".weight", {width}), copied(name + ".bias", {width})};
}

Linear Loader::linear(const std::string& name, const Shape& shape, bool has_bias,
                      float scale) const {
  const Tensor bias = has_bias ? copied(name + ".bias", {shape[0]}) : Tensor();
  if (bias && scale != 1) ops::multiply(bias, scalar(device_, scale), bias);
  return {packed(name + ".weight", shape, scale), bias};
}

Linear Loader::joined(std::span<const Part> parts, int64_t width) {
  const Shape shape = {std::ssize(parts) * width, width};
  const Tensor bias = Tensor::empty(device_, {shape[0]});
  ops::fill(0, bias);
  std::string names;
  for (int64_t index = 0; const auto& [name, has_bias] : parts) {
    if (has_bias)
      ops::copy(source_(name + ".bias", {width}), bias.split(0, width).select(0, index));
    names += name;
    ++index;
  }
  const auto weights = [&] {
    Tensor all = staging(shape);
    for (int64_t index = 0; const Part& part : parts)
      ops::copy(source_(part.name + ".weight", {width, width}),
                all.split(0, width).select(0, index++));
    return all;
  };
  return {pack(names, shape, 1, weights), bias};
}

Convolution Loader::convolution(const std::string& name, const Shape& shape, int stride) const {
  return {linear(name, shape), {.stride = stride, .padding = static_cast<int>(shape[2] / 2)}};
}

Convolution Loader::first_convolution(const std::string& name, const Shape& shape,
                                      int stride) const {
  using enum ops::Precision;
  return Loader(source_, device_, precision_ == int8 ? f16 : precision_, cache_)
      .convolution(name, shape, stride);
}

Depthwise Loader::depthwise(const std::string& name, const Shape& shape, bool has_bias) const {
  const Tensor weights = Tensor::empty(device_, {shape[1], shape[2], shape[0]});
  ops::copy(source_(name + ".weight", shape).transpose(0, 1).transpose(1, 2), weights);
  return {weights, has_bias ? copied(name + ".bias", {shape[0]}) : Tensor()};
}

Linear Loader::lstm_gates(const std::string& name, int64_t layer, int64_t hidden) {
  const auto name_of = [&](const char* part) {
    return fmt::format("{}.{}_l{}", name, part, layer);
  };
  const int64_t gates = 4 * hidden;
  const Tensor weights = staging({gates, 2 * hidden});
  ops::copy(source_(name_of("weight_ih"), {gates, hidden}), weights.slice(1, 0, hidden));
  ops::copy(source_(name_of("weight_hh"), {gates, hidden}), weights.slice(1, hidden, 2 * hidden));
  const Tensor bias = copied(name_of("bias_ih"), {gates});
  ops::add(bias, source_(name_of("bias_hh"), {gates}), bias);
  return {ops::pack(weights, precision_), bias};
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

Tensor Activations::project(const LayerNorm& norm, const Linear& linear) const {
  Tensor result = wide({stream.extent(0), linear.weights.outputs()});
  project(norm, linear, result);
  return result;
}

void Activations::add(const FeedForward& block) const {
  const auto& [norm, up, down, activation] = block;
  ops::feed_forward(
      stream, {{norm.gain, norm.bias}, up.weights, up.bias, activation, down.weights, down.bias},
      narrow, wide({stream.extent(0), up.weights.outputs()}), stream);
}

}  // namespace melisma::nn
