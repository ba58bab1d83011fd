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

/// The channels in a group.
int64_t check_groups(Checker& check, const Tensor& x, const Tensor& weights, int groups) {
  check.that(groups >= 1 && x.extent(1) % groups == 0, "groups that divide the channels", groups);
  check("weights", weights).min_rank(1);
  check.that(weights.extent(0) % groups == 0, "groups that divide the outputs", groups);
  return x.extent(1) / groups;
}

void convolve_groups(const Checker& check, const calls::Conv& call, int groups) {
  const auto& [x, weights, out, vertical, horizontal] = call;
  if (groups > 1 && groups == x.extent(1) && groups == out.extent(1)) {
    return check.run(out,
                     calls::DepthwiseConv{x, weights.select(1, 0), out, {vertical, horizontal}});
  }
  for (int group = 0; group < groups; ++group) {
    const auto part = [&](const Tensor& all, int axis) {
      const int64_t size = all.extent(axis) / groups;
      return all.slice(axis, group * size, (group + 1) * size);
    };
    const Tensor result = part(out, 1);
    run_unless_empty(check, x, result,
                     calls::Conv{part(x, 1), part(weights, 0), result, vertical, horizontal});
  }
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

void conv1d(const Tensor& x, const Tensor& weights, const Tensor& out, const ConvAxis& axis,
            int groups) {
  Checker check("conv1d");
  check("x", x).floating().shape({kAny, kAny, kAny});
  check("weights", weights).floating().shape({kAny, check_groups(check, x, weights, groups), kAny});
  const Shape shape = {x.extent(0), weights.extent(0),
                       output_extent(check, x.extent(2), weights.extent(2), axis)};
  check("out", out).floating().shape(shape).apart_from(x).apart_from(weights);
  convolve_groups(check, {x.unsqueeze(2), weights.unsqueeze(2), out.unsqueeze(2), {}, axis},
                  groups);
}

void conv2d(const Tensor& x, const Tensor& weights, const Tensor& out, const ConvAxis& vertical,
            const ConvAxis& horizontal, int groups) {
  Checker check("conv2d");
  check("x", x).floating().shape({kAny, kAny, kAny, kAny});
  check("weights", weights)
      .floating()
      .shape({kAny, check_groups(check, x, weights, groups), kAny, kAny});
  const Shape shape = {x.extent(0), weights.extent(0),
                       output_extent(check, x.extent(2), weights.extent(2), vertical),
                       output_extent(check, x.extent(3), weights.extent(3), horizontal)};
  check("out", out).floating().shape(shape).apart_from(x).apart_from(weights);
  convolve_groups(check, {x, weights, out, vertical, horizontal}, groups);
}

void depthwise_conv(const Tensor& x, const Tensor& weights, const Tensor& out,
                    const DepthwiseOptions& options) {
  Checker check("depthwise_conv");
  check("x", x).floating().shape({kAny, kAny, kAny, kAny});
  check("weights", weights).floating().shape({x.extent(1) == 1 ? kAny : x.extent(1), kAny, kAny});
  const Shape shape = {x.extent(0), weights.extent(0),
                       output_extent(check, x.extent(2), weights.extent(1), options.vertical),
                       output_extent(check, x.extent(3), weights.extent(2), options.horizontal)};
  check("out", out).floating().shape(shape).apart_from(x).apart_from(weights);
  if (options.bias) {
    check("bias", options.bias).type(DType::f32).shape({shape[1]}).contiguous();
    check("out", out).apart_from(options.bias);
  }
  check.run(out, calls::DepthwiseConv{x, weights, out, options});
}

}  // namespace melisma::ops
