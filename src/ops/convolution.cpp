#include "melisma/ops.h"
#include "ops/checker.h"

namespace melisma::ops {
namespace {

int64_t output_extent(const Checker& check, int64_t input, int64_t taps, const ConvAxis& axis) {
  check.that(axis.stride >= 1, "stride to be 1 or more", axis.stride);
  check.that(axis.padding >= 0, "padding to be 0 or more", axis.padding);
  check.that(axis.dilation >= 1, "dilation to be 1 or more", axis.dilation);
  check.that(taps >= 1, "a kernel extent of 1 or more", taps);
  check.that(input >= 0 && input <= INT64_MAX / 2, "an input extent from 0 to 2^62", input);
  const int64_t padded = input + 2 * int64_t{axis.padding};
  if (padded == 0 || taps - 1 > (padded - 1) / axis.dilation) {
    check.reject(
        fmt::format("a padded input that holds {} taps at dilation {}", taps, axis.dilation),
        fmt::format("{} elements", padded));
  }
  return (padded - 1 - (taps - 1) * axis.dilation) / axis.stride + 1;
}

/// An empty input leaves nothing but padding.
void run_unless_empty(const Checker& check, const Tensor& x, const Tensor& out,
                      const calls::Call& call) {
  if (x.count() == 0) return check.run(out, calls::Fill{0, out});
  check.run(out, call);
}

}  // namespace

int64_t conv_output_extent(int64_t input, int64_t taps, const ConvAxis& axis) {
  return output_extent(Checker("conv_output_extent"), input, taps, axis);
}

void im2col(const Tensor& x, int taps, const Tensor& out, const ConvAxis& axis) {
  Checker check("im2col");
  check("x", x).floating().shape({kAny, kAny, kAny});
  const int64_t length = output_extent(check, x.extent(2), taps, axis);
  int64_t column = 0;
  check.that(!__builtin_mul_overflow(x.extent(1), taps, &column), "fewer taps", taps);
  check("out", out).floating().shape({x.extent(0), length, column}).apart_from(x);
  run_unless_empty(check, x, out,
                   calls::Im2col{x.unsqueeze(2), 1, taps, out.unsqueeze(1), {}, axis});
}

void im2col(const Tensor& x, int kernel_rows, int kernel_columns, const Tensor& out,
            const ConvAxis& vertical, const ConvAxis& horizontal) {
  Checker check("im2col");
  check("x", x).floating().shape({kAny, kAny, kAny, kAny});
  const int64_t height = output_extent(check, x.extent(2), kernel_rows, vertical);
  const int64_t width = output_extent(check, x.extent(3), kernel_columns, horizontal);
  const int64_t taps = int64_t{kernel_rows} * kernel_columns;
  int64_t column = 0;
  check.that(!__builtin_mul_overflow(x.extent(1), taps, &column), "fewer taps", taps);
  check("out", out).floating().shape({x.extent(0), height, width, column}).apart_from(x);
  run_unless_empty(check, x, out,
                   calls::Im2col{x, kernel_rows, kernel_columns, out, vertical, horizontal});
}

void conv1d(const Tensor& x, const Tensor& weights, const Tensor& out, const ConvAxis& axis) {
  Checker check("conv1d");
  check("x", x).floating().shape({kAny, kAny, kAny});
  check("weights", weights).floating().shape({kAny, x.extent(1), kAny});
  const Shape shape = {x.extent(0), weights.extent(0),
                       output_extent(check, x.extent(2), weights.extent(2), axis)};
  check("out", out).floating().shape(shape).apart_from(x).apart_from(weights);
  run_unless_empty(check, x, out,
                   calls::Conv{x.unsqueeze(2), weights.unsqueeze(2), out.unsqueeze(2), {}, axis});
}

void conv2d(const Tensor& x, const Tensor& weights, const Tensor& out, const ConvAxis& vertical,
            const ConvAxis& horizontal) {
  Checker check("conv2d");
  check("x", x).floating().shape({kAny, kAny, kAny, kAny});
  check("weights", weights).floating().shape({kAny, x.extent(1), kAny, kAny});
  const Shape shape = {x.extent(0), weights.extent(0),
                       output_extent(check, x.extent(2), weights.extent(2), vertical),
                       output_extent(check, x.extent(3), weights.extent(3), horizontal)};
  check("out", out).floating().shape(shape).apart_from(x).apart_from(weights);
  run_unless_empty(check, x, out, calls::Conv{x, weights, out, vertical, horizontal});
}

}  // namespace melisma::ops
