#include "bench/workloads.h"

#include <fmt/format.h>

#include "bench/timing.h"
#include "melisma/ops.h"

namespace melisma::bench {
namespace {

using Tensors = std::vector<Tensor>;
using Shapes = std::vector<Shape>;
/// Takes the inputs and then the output.
using Issue = std::function<void(const Tensors&)>;

int64_t bytes_of(const Tensors& tensors) {
  int64_t bytes = 0;
  for (const Tensor& tensor : tensors) bytes += tensor.count() * size_of(tensor.dtype());
  return bytes;
}

std::string name_for(std::string_view op, const Shapes& inputs, std::string_view arguments) {
  std::string name(op);
  for (const Shape& shape : inputs) name += " " + to_string(shape);
  return arguments.empty() ? name : fmt::format("{} {}", name, arguments);
}

struct Details {
  std::string arguments = {};
  int64_t multiply_adds = 0;
  DType input_type = DType::f32;
  DType output_type = DType::f32;
  float low = -4;  ///< Inputs lie between this and 4.
};

Workload plain(std::string_view op, const Shapes& inputs, const Shape& out, const Issue& issue,
               const Details& details = {}) {
  return {name_for(op, inputs, details.arguments), [=](const Device& device) {
            Tensors tensors;
            for (const Shape& shape : inputs) {
              tensors.push_back(random_tensor(device, shape, details.input_type, details.low, 4));
            }
            tensors.push_back(Tensor::empty(device, out, details.output_type));
            return Prepared{[=] { issue(tensors); },
                            {.bytes = bytes_of(tensors),
                             .multiply_adds = details.multiply_adds,
                             .is_int8 = details.input_type == DType::i8}};
          }};
}

Workload unary(std::string_view op, void (*function)(const Tensor&, const Tensor&), const Shape& x,
               const Details& details = {}) {
  return plain(
      op, {x}, x, [=](const Tensors& t) { function(t[0], t[1]); }, details);
}

Workload transposition(const Shape& x) {
  return plain("copy", {x}, {x[1], x[0]},
               [](const Tensors& t) { ops::copy(t[0].transpose(0, 1), t[1]); }, {"to=transposed"});
}

Workload add(const Shape& a, const Shape& b) {
  return plain("add", {a, b}, a, [](const Tensors& t) { ops::add(t[0], t[1], t[2]); });
}

Workload add_n(const Shape& x) {
  return plain("add_n", {x, x, x}, x,
               [](const Tensors& t) { ops::add_n(std::span(t).first(3), t[3]); });
}

Workload layer_norm(const Shape& x) {
  return plain("layer_norm", {x, {x[-1]}, {x[-1]}}, x,
               [](const Tensors& t) { ops::layer_norm(t[0], t[1], t[2], t[3]); });
}

Workload median_filter(const Shape& x, int width) {
  return plain("median_filter", {x}, x,
               [=](const Tensors& t) { ops::median_filter(t[0], width, t[1]); },
               {fmt::format("width={}", width)});
}

Workload embedding(const Shape& table, int64_t count) {
  return {name_for("embedding", {table, {count}}, ""), [=](const Device& device) {
            const Tensors t = {random_tensor(device, table),
                               random_tensor(device, {count}, DType::i32, 0, table[0] - 1),
                               Tensor::empty(device, {count, table[1]})};
            return Prepared{[=] { ops::embedding(t[0], t[1], t[2]); }, {bytes_of({t[2], t[2]})}};
          }};
}

Workload spectrogram(int64_t samples, int nfft, int step) {
  const ops::SpectrogramOptions options = {.window_length = nfft, .window_step = step};
  return plain("spectrogram", {{samples}}, ops::spectrogram_shape(samples, options),
               [=](const Tensors& t) { ops::spectrogram(t[0], t[1], options); },
               {fmt::format("nfft={} step={}", nfft, step)});
}

Workload mel_filter_bank(const Shape& x, int bands, int axis) {
  const ops::MelOptions options = {.nfilter = bands, .sample_rate = 16000, .axis = axis};
  Shape out = x;
  out[axis] = bands;
  return plain("mel_filter_bank", {x}, out,
               [=](const Tensors& t) { ops::mel_filter_bank(t[0], t[1], options); },
               {.arguments = fmt::format("nfilter={} axis={}", bands, axis), .low = 0});
}

Workload to_decibels(const Shape& x) {
  return plain("to_decibels", {x}, x, [](const Tensors& t) { ops::to_decibels(t[0], t[1]); },
               {.low = 0});
}

Workload im2col(const Shape& x) {
  return plain("im2col", {x}, {x[0], x[2], x[1] * 3},
               [](const Tensors& t) { ops::im2col(t[0], 3, t[1], {.padding = 1}); }, {"taps=3"});
}

/// In one dimension or two, padded by half the kernel.
Workload convolution(const Shape& x, const Shape& weights, int stride) {
  const ops::ConvAxis axis = {.stride = stride, .padding = static_cast<int>(weights[-1] / 2)};
  Shape out = {x[0], weights[0]};
  for (int i = 2; i < x.rank(); ++i) out.push_back(ops::conv_output_extent(x[i], weights[i], axis));
  const bool is_1d = x.rank() == 3;
  return plain(is_1d ? "conv1d" : "conv2d", {x, weights}, out,
               [=](const Tensors& t) {
                 is_1d ? ops::conv1d(t[0], t[1], t[2], axis)
                       : ops::conv2d(t[0], t[1], t[2], axis, axis);
               },
               {fmt::format("stride={}", stride), out.count() * (weights.count() / weights[0])});
}

Workload matmul(const Shape& a, const Shape& b, DType dtype) {
  return plain("matmul", {a, b}, {a[0], b[1]},
               [](const Tensors& t) { ops::matmul(t[0], t[1], t[2]); },
               {fmt::format("type={}", name_of(dtype)), a.count() * b[1], dtype,
                dtype == DType::i8 ? DType::i32 : dtype});
}

Workload linear(const Shape& x, const Shape& weights, ops::Precision precision) {
  const bool is_int8 = precision == ops::Precision::int8;
  return {name_for("linear", {x, weights}, is_int8 ? "precision=int8" : "precision=f32"),
          [=](const Device& device) {
            const ops::PackedWeights packed = ops::pack(random_tensor(device, weights), precision);
            const Tensor input = random_tensor(device, x);
            const Tensor out = Tensor::empty(device, {x[0], weights[0]});
            return Prepared{[=] { ops::linear(input, packed, out); },
                            {.bytes = bytes_of({input, packed.storage, out}),
                             .multiply_adds = x.count() * weights[0],
                             .is_int8 = is_int8,
                             .is_reading = x[0] == 1}};
          }};
}

Workload attention(const Shape& x) {
  return plain("attention", {x, x, x}, x,
               [](const Tensors& t) { ops::attention(t[0], t[1], t[2], t[3]); },
               {.multiply_adds = 2 * x.count() * x[0]});
}

void add_streaming(std::vector<Workload>& all) {
  const Shape step = {1, 512}, window = {1500, 512}, large = {8192, 2048};
  all.insert(all.end(), {add(step, step), layer_norm(step)});
  for (const Shape& x : {window, large}) {
    all.insert(all.end(),
               {transposition(x),
                unary("copy", ops::copy, x, {.arguments = "to=f16", .output_type = DType::f16}),
                add(x, x), add(x, {x[1]}), add(x, {4, 16}), add_n(x), unary("tanh", ops::tanh, x),
                unary("gelu", ops::gelu, x), unary("silu", ops::silu, x), layer_norm(x),
                unary("softmax", ops::softmax, x)});
  }
  all.insert(all.end(), {embedding({51865, 512}, 224), embedding({51865, 512}, 16384)});
  for (const Shape& x : {Shape{8, 100, 1500}, Shape{16, 224, 1500}}) {
    all.insert(
        all.end(),
        {unary(
             "standardize_columns",
             [](const Tensor& in, const Tensor& out) { ops::standardize_columns(in, out); }, x),
         median_filter(x, 7)});
  }
  all.insert(all.end(), {median_filter({100, 1500}, 31), median_filter({100, 1500}, 129)});
}

void add_audio(std::vector<Workload>& all) {
  all.insert(all.end(), {spectrogram(480'000, 400, 160), spectrogram(4'800'000, 1024, 256),
                         mel_filter_bank({201, 3000}, 80, 0), mel_filter_bank({3000, 201}, 80, 1),
                         mel_filter_bank({513, 30000}, 128, 0), to_decibels({80, 3000}),
                         to_decibels({128, 120'000})});
}

void add_products(std::vector<Workload>& all) {
  all.insert(
      all.end(),
      {im2col({1, 80, 3000}), im2col({4, 512, 3000}), convolution({1, 80, 3000}, {512, 80, 3}, 1),
       convolution({1, 512, 3000}, {512, 512, 3}, 2), convolution({4, 128, 8000}, {256, 128, 5}, 1),
       convolution({1, 32, 80, 300}, {32, 32, 3, 3}, 1),
       convolution({8, 128, 56, 56}, {128, 128, 3, 3}, 1)});
  const Shape square = {2048, 2048};
  for (const DType dtype : {DType::f32, DType::i8}) {
    all.insert(all.end(), {matmul({1500, 512}, {512, 2048}, dtype), matmul(square, square, dtype)});
  }
  for (const ops::Precision precision : {ops::Precision::f32, ops::Precision::int8}) {
    all.insert(all.end(),
               {linear({1500, 512}, {2048, 512}, precision), linear(square, square, precision),
                linear({1, 512}, {51865, 512}, precision)});
  }
  all.insert(all.end(), {attention({1500, 8, 64}), attention({1500, 20, 64})});
}

}  // namespace

std::vector<Workload> workloads() {
  std::vector<Workload> all;
  add_streaming(all);
  add_audio(all);
  add_products(all);
  return all;
}

}  // namespace melisma::bench
