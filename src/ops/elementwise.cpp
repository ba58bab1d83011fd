#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "melisma/ops.h"
#include "ops/checker.h"

namespace melisma::ops {
namespace {

bool is_floating(DType dtype) { return dtype != DType::i32 && dtype != DType::i8; }

bool repeats_to(int64_t extent, int64_t target) {
  return extent == target || extent == 1 || (extent > 0 && target % extent == 0);
}

/// The view of `tensor` at the rank of `shape`, to which it must repeat.
Tensor aligned_to(const Shape& shape, const Checker::Argument& argument, Tensor tensor) {
  bool fits = tensor.rank() <= shape.rank();
  for (int axis = -1; fits && axis >= -tensor.rank(); --axis) {
    fits = repeats_to(tensor.extent(axis), shape[axis]);
  }
  if (!fits) argument.reject("of a shape that repeats to " + to_string(shape));
  while (tensor.rank() < shape.rank()) tensor = tensor.unsqueeze(0);
  return tensor;
}

/// The larger extent along each axis, or 0 where either is.
Shape joint_shape(const Shape& a, const Shape& b) {
  Shape shape = a.rank() < b.rank() ? b : a;
  for (int axis = -std::min(a.rank(), b.rank()); axis < 0; ++axis) {
    shape[axis] = a[axis] == 0 || b[axis] == 0 ? 0 : std::max(a[axis], b[axis]);
  }
  return shape;
}

/// Sums a range of rows, in pieces within which no tiled input starts over.
void sum_rows(const Checker& check, std::span<const Tensor> inputs, const Tensor& out, Range rows) {
  std::vector<Tensor> pieces(inputs.begin(), inputs.end());
  for (int64_t begin = rows.begin, count = 0; begin < rows.end; begin += count) {
    count = rows.end - begin;
    for (const Tensor& input : inputs) {
      const int64_t period = input.extent(-2);
      if (period > 1) count = std::min(count, period - begin % period);
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      const int64_t period = inputs[i].extent(-2);
      if (period > 1) pieces[i] = inputs[i].slice(-2, begin % period, begin % period + count);
    }
    const Tensor piece = out.slice(-2, begin, begin + count);
    check.run(piece, calls::Sum{pieces, piece});
  }
}

/// a and b at the rank of out, which must have the shape that both repeat to.
std::array<Tensor, 2> checked_pair(Checker& check, const Tensor& a, const Tensor& b,
                                   const Tensor& out) {
  const Shape shape = joint_shape(a.shape(), b.shape());
  std::array<Tensor, 2> inputs = {aligned_to(shape, check("a", a).floating(), a),
                                  aligned_to(shape, check("b", b).floating(), b)};
  const auto result = check("out", out);
  result.floating().shape(shape);
  for (const Tensor& input : inputs) result.in_place_or_apart_from(input);
  return inputs;
}

void unary(std::string_view op, calls::Unary::Function function, const Tensor& x,
           const Tensor& out) {
  Checker check(op);
  check("x", x).floating();
  check("out", out).floating().shape(x.shape()).in_place_or_apart_from(x);
  check.run(out, calls::Unary{function, x, out});
}

void binary(std::string_view name, calls::Binary::Function function, const Tensor& a,
            const Tensor& b, const Tensor& out) {
  Checker check(name);
  const auto [first, second] = checked_pair(check, a, b, out);
  check.run(out, calls::Binary{function, first, second, out});
}

}  // namespace

void copy(const Tensor& x, const Tensor& out) {
  Checker check("copy");
  check("x", x);
  const auto result = check("out", out);
  result.shape(x.shape()).apart_from(x);
  is_floating(x.dtype()) ? result.floating() : result.type(x.dtype());
  check.run(out, calls::Copy{x, out});
}

void fill(float value, const Tensor& out) {
  Checker check("fill");
  check("out", out);
  if (!is_floating(out.dtype())) {
    const float limit = out.dtype() == DType::i8 ? 0x1p7F : 0x1p31F;
    check.that(value == std::trunc(value) && value >= -limit && value < limit,
               "value to be a whole number that out's type holds", value);
  }
  check.run(out, calls::Fill{value, out});
}

void add(const Tensor& a, const Tensor& b, const Tensor& out) {
  Checker check("add");
  const std::array<Tensor, 2> inputs = checked_pair(check, a, b, out);
  check.run(out, calls::Sum{inputs, out});
}

void multiply(const Tensor& a, const Tensor& b, const Tensor& out) {
  binary("multiply", calls::Binary::Function::multiply, a, b, out);
}

void gate(const Tensor& a, const Tensor& b, const Tensor& out) {
  binary("gate", calls::Binary::Function::gate, a, b, out);
}

void maximum(const Tensor& a, const Tensor& b, const Tensor& out) {
  binary("maximum", calls::Binary::Function::maximum, a, b, out);
}

void maximum_magnitude(const Tensor& a, const Tensor& b, const Tensor& out) {
  binary("maximum_magnitude", calls::Binary::Function::maximum_magnitude, a, b, out);
}

void add_n(std::span<const Tensor> inputs, const Tensor& out, std::optional<Range> rows) {
  Checker check("add_n");
  check.that(!inputs.empty(), "at least one input", "none");
  const auto result = check("out", out);
  result.floating();
  std::vector<Tensor> aligned;
  aligned.reserve(inputs.size());
  for (const Tensor& input : inputs) {
    aligned.push_back(aligned_to(out.shape(), check("each input", input).floating(), input));
    result.in_place_or_apart_from(aligned.back());
  }
  if (!rows) return check.run(out, calls::Sum{aligned, out});

  result.min_rank(2);
  if (rows->begin < 0 || rows->begin > rows->end || rows->end > out.extent(-2)) {
    check.reject(fmt::format("rows to be a range within the {} of out", out.extent(-2)),
                 fmt::format("{} to {}", rows->begin, rows->end));
  }
  sum_rows(check, aligned, out, *rows);
}

void add_n_gradient(const Tensor& out_gradient, std::span<const Tensor> input_gradients) {
  Checker check("add_n_gradient");
  check("out_gradient", out_gradient).floating();
  check.that(!input_gradients.empty(), "at least one input gradient", "none");
  std::vector<Tensor> aligned;
  aligned.reserve(input_gradients.size());
  for (const Tensor& gradient : input_gradients) {
    const auto argument = check("each input gradient", gradient);
    argument.floating().apart_from(out_gradient);
    aligned.push_back(aligned_to(out_gradient.shape(), argument, gradient));
  }
  for (const Tensor& gradient : aligned) {
    if (gradient.shape() == out_gradient.shape()) {
      check.run(gradient, calls::Copy{out_gradient, gradient});
    } else if (out_gradient.count() == 0) {
      check.run(gradient, calls::Fill{0, gradient});
    } else {
      check.run(gradient, calls::SumRepeats{out_gradient, gradient});
    }
  }
}

void tanh(const Tensor& x, const Tensor& out) {
  unary("tanh", calls::Unary::Function::tanh, x, out);
}

void gelu(const Tensor& x, const Tensor& out) {
  unary("gelu", calls::Unary::Function::gelu, x, out);
}

void relu(const Tensor& x, const Tensor& out) {
  unary("relu", calls::Unary::Function::relu, x, out);
}

void silu(const Tensor& x, const Tensor& out) {
  unary("silu", calls::Unary::Function::silu, x, out);
}

void glu(const Tensor& x, const Tensor& out) {
  Checker check("glu");
  check("x", x).floating().min_rank(1);
  if (x.extent(-1) % 2 != 0) check("x", x).reject("of an even last extent");
  const int64_t half = x.extent(-1) / 2;
  const Tensor values = x.slice(-1, 0, half);
  check("out", out).floating().shape(values.shape()).apart_from(x);
  check.run(out,
            calls::Binary{calls::Binary::Function::gate, values, x.slice(-1, half, 2 * half), out});
}

}  // namespace melisma::ops
