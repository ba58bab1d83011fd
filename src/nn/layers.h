// Layers that own their weights, on a device, and the loader that makes them from stored tensors.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "melisma/ops.h"
#include "nn/packed_cache.h"

namespace melisma::nn {

struct LayerNorm {
  Tensor gain;
  Tensor bias;

  void apply(const Tensor& x, const Tensor& out) const { ops::layer_norm(x, gain, bias, out); }
};

struct Linear {
  Linear() = default;
  /// It keeps the bias in the type of the activations, so that no call has to convert it.
  Linear(ops::PackedWeights weights, const Tensor& bias);

  ops::PackedWeights weights;
  Tensor bias;  ///< May be absent.

  void apply(const Tensor& x, const Tensor& out,
             ops::Activation activation = ops::Activation::none) const {
    ops::linear(x, weights, out, {.bias = bias, .activation = activation});
  }
  /// residual += the projection of x.
  void add_to(const Tensor& x, const Tensor& residual) const {
    ops::linear(x, weights, residual, {.bias = bias, .residual = residual});
  }
};

/// Along the frames of [batch, frames, channels], or of [frames, channels]. `residual`, if there is
/// one, is added after the activation, and may be `out`.
void convolve(const Tensor& x, const Linear& layer, const ops::ConvAxis& axis, const Tensor& out,
              ops::Activation activation = ops::Activation::none, const Tensor& residual = {});

/// With half a kernel of zeros on each side.
struct Convolution {
  Linear layer;
  ops::ConvAxis axis;

  void apply(const Tensor& x, const Tensor& out, ops::Activation activation,
             const Tensor& residual = {}) const {
    convolve(x, layer, axis, out, activation, residual);
  }
};

/// A filter for each channel of [rows, columns, channels], with half a kernel of zeros all round.
struct Depthwise {
  Tensor weights;  ///< [rows, columns, channels]
  Tensor bias;

  /// x may have a single channel, which every filter reads.
  void apply(const Tensor& x, const Tensor& out, int stride, ops::Activation activation) const;
};

struct SelfAttention {
  LayerNorm norm;
  Linear query_key_value;
  Linear out;
};

struct CrossAttention {
  LayerNorm norm;
  Linear query;
  Linear key_value;
  Linear out;
};

struct FeedForward {
  LayerNorm norm;
  Linear up;
  Linear down;
  ops::Activation activation = ops::Activation::none;
};

struct Lstm {
  Linear input;      ///< To the four gates, with both of PyTorch's biases.
  Tensor recurrent;  ///< [4 * hidden, hidden]
};

/// Reads a layer's tensors as PyTorch names them: NAME.weight and NAME.bias.
class Loader {
 public:
  /// Gives a floating tensor of this shape on the device, which may borrow a mapped file, or
  /// throws.
  using Source = std::function<Tensor(const std::string& name, const Shape& shape)>;

  struct Part {
    std::string name;
    bool has_bias = true;
  };

  /// `cache` may be null.
  Loader(Source source, Device device, ops::Precision precision, PackedCache* cache = nullptr)
      : source_(std::move(source)),
        device_(std::move(device)),
        precision_(precision),
        cache_(cache) {}

  Tensor stored(const std::string& name, const Shape& shape) const { return source_(name, shape); }
  /// Room for f32 weights on their way to being packed, until the next call. It is used again so
  /// that each does not touch new pages.
  Tensor staging(const Shape& shape);
  /// An f32 copy, which does not keep the file open.
  Tensor copied(const std::string& name, const Shape& shape) const;
  ops::PackedWeights packed(const std::string& name, const Shape& shape, float scale = 1) const;

  LayerNorm norm(const std::string& name, int64_t width) const;
  /// `shape` is [outputs, inputs]. Its results are multiplied by `scale`.
  Linear linear(const std::string& name, const Shape& shape, bool has_bias = true,
                float scale = 1) const;
  /// Several projections of one input, each [width, width], as a single one.
  Linear joined(std::span<const Part> parts, int64_t width);
  /// `shape` is [outputs, channels, taps].
  Convolution convolution(const std::string& name, const Shape& shape, int stride) const;
  /// The same, for a network's first layer, which is never int8: it is little of the work, and any
  /// error in it passes through all the others.
  Convolution first_convolution(const std::string& name, const Shape& shape, int stride) const;
  /// `shape` is [channels, rows, columns].
  Depthwise depthwise(const std::string& name, const Shape& shape, bool has_bias = true) const;
  /// NAME.weight_ih and so on, of PyTorch's LSTMCell.
  Lstm lstm(const std::string& name, int64_t inputs, int64_t hidden) const;
  /// One layer of PyTorch's LSTM whose input is as wide as its state, for ops::lstm_step: from the
  /// input followed by h, to the four gates.
  Linear lstm_gates(const std::string& name, int64_t layer, int64_t hidden);

 private:
  /// `weights` is not called if the cache has them.
  ops::PackedWeights pack(std::string_view name, const Shape& shape, float scale,
                          const std::function<Tensor()>& weights) const;

  Source source_;
  Device device_;
  ops::Precision precision_;
  PackedCache* cache_;
  Tensor staging_;
};

/// The type of activations between layers of this precision.
DType activation_type(const Device& device, ops::Precision precision);

/// For an operator whose inputs repeat.
inline Tensor scalar(const Device& device, float value) {
  return Tensor::from(device, {1}, std::span<const float>(&value, 1));
}

/// The start of a flat buffer, in a shape.
inline Tensor shaped(const Tensor& flat, const Shape& shape) {
  return flat.slice(0, 0, shape.count()).reshape(shape);
}

/// The three buffers that serve every block of a transformer, for some number of rows.
class Activations {
 public:
  /// `hidden` is the greatest width inside a feed-forward block.
  Activations(const Device& device, DType type, int64_t rows, int64_t width, int64_t hidden);

  /// The same memory, for fewer rows.
  Activations first(int64_t rows) const;
  /// The third buffer, which takes whatever shape a projection needs.
  Tensor wide(const Shape& shape) const { return shaped(wide_, shape); }
  /// Normalises the stream and projects it into `out`, or else into the wide buffer.
  void project(const LayerNorm& norm, const Linear& linear, const Tensor& out) const {
    ops::norm_linear(stream, {norm.gain, norm.bias}, narrow, linear.weights, out, {linear.bias});
  }
  Tensor project(const LayerNorm& norm, const Linear& linear) const;
  void add(const FeedForward& block) const;

  Tensor stream;  ///< [rows, width]: the residual stream.
  Tensor narrow;  ///< [rows, width]

 private:
  Tensor wide_;
};

}  // namespace melisma::nn
