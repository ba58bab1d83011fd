// The operators of ops.h as functions that return their result. Each makes `out`, and copies an
// input only if the operator cannot read it as it is. Checking is left to the operator, which looks
// at its inputs before `out`, so the shape made for a wrong call does not matter.
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "melisma/ops.h"

namespace melisma::python {
namespace {

using In = const Tensor&;
using MaybeIn = const std::optional<Tensor>&;
using Tensors = std::vector<Tensor>;
/// Stride, padding and dilation.
using Axis = std::array<int, 3>;

ops::ConvAxis conv_axis(const Axis& axis) { return {axis[0], axis[1], axis[2]}; }

Tensor like(In x, const Shape& shape) { return Tensor::empty(x.device(), shape, x.dtype()); }

Tensor copy_as(In x, DType dtype) {
  Tensor out = Tensor::empty(x.device(), x.shape(), dtype);
  ops::copy(x, out);
  return out;
}

Tensor as(DType dtype, In x) { return x.dtype() == dtype ? x : copy_as(x, dtype); }
Tensor f32(In x) { return as(DType::f32, x); }
Tensor dense(In x) { return x.is_contiguous() ? x : copy_as(x, x.dtype()); }
Tensor dense_rows(In x) { return x.rank() > 0 && x.stride(-1) == 1 ? x : dense(x); }
Tensor dense_f32(MaybeIn x) { return x ? dense(f32(*x)) : Tensor(); }
DType common_type(DType a, DType b) { return a == b ? a : DType::f32; }

/// Calls `op(x, out)` with an `out` like x.
template <class Op>
Tensor mapped(In x, const Op& op) {
  Tensor out = like(x, x.shape());
  op(x, out);
  return out;
}

Tensor empty_sum(const Tensors& terms) {
  if (terms.empty()) return {};
  Shape shape = std::ranges::max(terms, {}, &Tensor::rank).shape();
  DType dtype = terms[0].dtype();
  for (In term : terms) {
    dtype = common_type(dtype, term.dtype());
    for (int axis = -term.rank(); axis < 0; ++axis) {
      const auto [least, most] = std::minmax({shape[axis], term.extent(axis)});
      shape[axis] = least == 0 ? 0 : most;
    }
  }
  return Tensor::empty(terms[0].device(), shape, dtype);
}

template <auto Op>
Tensor combined(In a, In b) {
  Tensor out = empty_sum({a, b});
  Op(a, b, out);
  return out;
}

template <auto Op>
Tensor each_element(In x) {
  return mapped(x, Op);
}

Tensor glu(In x) {
  Shape shape = x.shape();
  if (x.rank() > 0) shape[-1] /= 2;
  Tensor out = like(x, shape);
  ops::glu(x, out);
  return out;
}

Tensor add_n(const Tensors& terms) {
  Tensor out = empty_sum(terms);
  ops::add_n(terms, out);
  return out;
}

Tensors add_n_gradient(In gradient, const std::vector<std::vector<int64_t>>& shapes) {
  Tensors outs;
  for (const auto& shape : shapes) outs.push_back(like(gradient, Shape(shape)));
  ops::add_n_gradient(gradient, outs);
  return outs;
}

Tensor layer_norm(In x, In gain, In bias, float epsilon) {
  return mapped(dense_rows(x), [&](In rows, In out) {
    ops::layer_norm(rows, dense_f32(gain), dense_f32(bias), out, epsilon);
  });
}

Tensor standardize_columns(In x, bool unbiased, float epsilon) {
  return mapped(dense_rows(f32(x)), [&](In rows, In out) {
    ops::standardize_columns(rows, out, {unbiased, epsilon});
  });
}

Tensor median_filter(In x, int width) {
  return mapped(x, [&](In rows, In out) { ops::median_filter(rows, width, out); });
}

Tensor embedding(In table, In ids) {
  Tensor out = like(table, {ids.extent(0), table.extent(1)});
  ops::embedding(dense_rows(table), ids, out);
  return out;
}

Tensor scatter_rows(In x, In ids, In table) {
  Tensor out = copy_as(table, table.dtype());
  ops::scatter_rows(dense_rows(x), ids, out);
  return out;
}

Tensor neighbour_dots(In x, int64_t reach) {
  Tensor out = Tensor::empty(x.device(), {x.extent(0), reach});
  ops::neighbour_dots(dense_rows(x), out);
  return out;
}

Tensor merge_rows(In x, In weights, In starts) {
  Tensor out = like(x, {std::max<int64_t>(0, starts.count() - 1), x.extent(1)});
  ops::merge_rows(dense_rows(x), f32(weights), starts, out);
  return out;
}

Tensor matmul(In a, In b) {
  Shape shape = a.shape();
  if (a.rank() > 0 && b.rank() > 0) shape[-1] = b.extent(-1);
  const DType dtype = a.dtype() == DType::i8 ? DType::i32 : common_type(a.dtype(), b.dtype());
  Tensor out = Tensor::empty(a.device(), shape, dtype);
  ops::matmul(a, b, out);
  return out;
}

ops::Activation activation_called(std::string_view name) {
  return choose<ops::Activation>("activation", name, {"none", "gelu", "relu", "silu"});
}

Tensor linear(In x, const ops::PackedWeights& weights, MaybeIn bias, std::string_view activation,
              MaybeIn residual) {
  Tensor out = like(x, {x.extent(0), weights.outputs()});
  ops::linear(dense_rows(x), weights, out,
              {dense_f32(bias), activation_called(activation),
               residual ? dense_rows(as(x.dtype(), *residual)) : Tensor()});
  return out;
}

/// The outputs along spatial axis `index`; none if x has other than `axes` spatial axes.
int64_t outputs_along(In x, int axes, int index, int64_t taps, const Axis& axis) {
  if (x.rank() != 2 + axes || taps < 1) return 0;
  return ops::conv_output_extent(x.extent(2 + index), taps, conv_axis(axis));
}

Tensor im2col_1d(In x, int taps, const Axis& axis) {
  const int64_t column = x.extent(1) * std::max(taps, 0);
  Tensor out = like(x, {x.extent(0), outputs_along(x, 1, 0, taps, axis), column});
  ops::im2col(x, taps, out, conv_axis(axis));
  return out;
}

Tensor im2col_2d(In x, int rows, int columns, const Axis& vertical, const Axis& horizontal) {
  const int64_t column = x.extent(1) * std::max(rows, 0) * std::max(columns, 0);
  Tensor out = like(x, {x.extent(0), outputs_along(x, 2, 0, rows, vertical),
                        outputs_along(x, 2, 1, columns, horizontal), column});
  ops::im2col(x, rows, columns, out, conv_axis(vertical), conv_axis(horizontal));
  return out;
}

Tensor conv1d(In x, In w, const Axis& axis, int groups) {
  Tensor out = like(x, {x.extent(0), w.extent(0), outputs_along(x, 1, 0, w.extent(2), axis)});
  ops::conv1d(x, w, out, conv_axis(axis), groups);
  return out;
}

Tensor conv2d(In x, In w, const Axis& vertical, const Axis& horizontal, int groups) {
  Tensor out = like(x, {x.extent(0), w.extent(0), outputs_along(x, 2, 0, w.extent(2), vertical),
                        outputs_along(x, 2, 1, w.extent(3), horizontal)});
  ops::conv2d(x, w, out, conv_axis(vertical), conv_axis(horizontal), groups);
  return out;
}

Tensor depthwise_conv(In x, In w, MaybeIn bias, const Axis& vertical, const Axis& horizontal,
                      std::string_view activation) {
  Tensor out = like(x, {x.extent(0), w.extent(0), outputs_along(x, 2, 0, w.extent(1), vertical),
                        outputs_along(x, 2, 1, w.extent(2), horizontal)});
  ops::depthwise_conv(
      x, w, out,
      {conv_axis(vertical), conv_axis(horizontal), dense_f32(bias), activation_called(activation)});
  return out;
}

Tensor attention(In q, In k, In v, const std::vector<int64_t>& lengths, MaybeIn key_bias,
                 bool causal, ops::Precision precision) {
  Tensor out = like(q, q.shape());
  ops::attention(dense_rows(q), dense_rows(k), dense_rows(v), out,
                 {lengths, dense_f32(key_bias), causal, precision});
  return out;
}

Tensor relative_attention(In q, In k, In v, In position_keys, In query_bias,
                          const std::vector<int64_t>& lengths, ops::Precision precision) {
  Tensor out = like(q, q.shape());
  ops::relative_attention(dense_rows(q), dense_rows(k), dense_rows(v),
                          {dense_rows(position_keys), dense_f32(query_bias)}, out,
                          {.lengths = lengths, .precision = precision});
  return out;
}

std::pair<Tensor, Tensor> lstm_step(In gates, In cells) {
  const Tensor c = copy_as(cells, DType::f32);
  const Tensor h = like(c, c.shape());
  ops::lstm_step(dense_rows(f32(gates)), {}, c, h);
  return {h, c};
}

std::pair<Tensor, Tensor> lstm(In gates, In recurrent, MaybeIn initial) {
  const int64_t hidden = recurrent.extent(1);
  const Tensor state =
      initial ? copy_as(*initial, DType::f32) : Tensor::empty(gates.device(), {2, hidden});
  if (!initial) ops::fill(0, state);
  const Tensor out = like(state, {gates.extent(0), hidden});
  ops::lstm(dense_rows(f32(gates)), dense_f32(recurrent), state, out);
  return {out, state};
}

Tensor spectrogram(In x, int window_length, int window_step, int nfft, MaybeIn window_fn, int power,
                   bool center_windows, bool reflect_padding, std::string_view layout) {
  const ops::SpectrogramOptions options{
      window_length,
      window_step,
      nfft,
      dense_f32(window_fn),
      power,
      center_windows,
      reflect_padding,
      choose<ops::SpectrogramLayout>("layout", layout, {"ft", "tf"})};
  Tensor out = Tensor::empty(x.device(), ops::spectrogram_shape(x.count(), options));
  ops::spectrogram(f32(x), out, options);
  return out;
}

Tensors mel_filter_bank(Tensors xs, int nfilter, float sample_rate, float freq_low, float freq_high,
                        bool normalize, std::string_view formula, std::optional<int> axis) {
  Tensors outs;
  for (Tensor& x : xs) {
    x = f32(x);
    Shape shape = x.shape();
    const int frequency = axis.value_or(std::max(0, x.rank() - 2));
    if (frequency >= -x.rank() && frequency < x.rank()) shape[frequency] = std::max(nfilter, 0);
    outs.push_back(like(x, shape));
  }
  ops::mel_filter_bank(xs, outs,
                       {nfilter, sample_rate, freq_low, freq_high, normalize,
                        choose<ops::MelFormula>("mel_formula", formula, {"slaney", "htk"}), axis});
  return outs;
}

Tensor to_decibels(In x, float multiplier, std::optional<float> reference, float cutoff_db,
                   std::optional<float> top_db) {
  return mapped(f32(x), [&](In powers, In out) {
    ops::to_decibels(powers, out, {multiplier, reference, cutoff_db, top_db});
  });
}

}  // namespace

void bind_operators(nb::module_& module) {
  const nb::class_<ops::PackedWeights> opaque_weights(module, "PackedWeights");

  const auto define = [&](const char* name, auto function) {
    module.def(name, function, nb::call_guard<ReleasedGil>());
  };
  define("copy_as", copy_as);
  define("add", combined<ops::add>);
  define("multiply", combined<ops::multiply>);
  define("gate", combined<ops::gate>);
  define("maximum", combined<ops::maximum>);
  define("maximum_magnitude", combined<ops::maximum_magnitude>);
  define("add_n", add_n);
  define("add_n_gradient", add_n_gradient);
  define("tanh", each_element<ops::tanh>);
  define("gelu", each_element<ops::gelu>);
  define("relu", each_element<ops::relu>);
  define("silu", each_element<ops::silu>);
  define("glu", glu);
  define("layer_norm", layer_norm);
  define(
      "softmax", +[](In x) { return mapped(dense_rows(x), ops::softmax); });
  define("standardize_columns", standardize_columns);
  define("median_filter", median_filter);
  define("embedding", embedding);
  define("scatter_rows", scatter_rows);
  define("neighbour_dots", neighbour_dots);
  define("merge_rows", merge_rows);
  define("matmul", matmul);
  define(
      "pack", +[](In w, ops::Precision precision) { return ops::pack(dense(w), precision); });
  define("linear", linear);
  define("im2col_1d", im2col_1d);
  define("im2col_2d", im2col_2d);
  define("conv1d", conv1d);
  define("conv2d", conv2d);
  define("depthwise_conv", depthwise_conv);
  define("attention", attention);
  define("relative_attention", relative_attention);
  define("lstm", lstm);
  define("lstm_step", lstm_step);
  define("spectrogram", spectrogram);
  define("mel_filter_bank", mel_filter_bank);
  define("to_decibels", to_decibels);
}

}  // namespace melisma::python
