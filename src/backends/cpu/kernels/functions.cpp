// The functions of one element, and to_decibels.
#include <cfloat>
#include <cmath>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/strided.h"
#include "backends/cpu/kernels/vector_math.h"

MELISMA_KERNELS_BEGIN
namespace {

/// Within [-1, 1], with a relative error under 4e-7.
MELISMA_INLINE Floats tanh(Floats x) {
  // x P(x^2) / Q(x^2), a minimax fit on [0, 9] whose own relative error is 2.2e-8. From
  // there on it exceeds 1, which is what tanh rounds to.
  const Floats square = min(splat(100), x * x);
  Floats p = fma(splat(1.341982495e-08F), square, splat(2.066126468e-05F));
  Floats q = fma(splat(7.804730595e-07F), square, splat(3.291038580e-04F));
  p = fma(p, square, splat(3.498996202e-03F));
  q = fma(q, square, splat(2.589020685e-02F));
  p = fma(p, square, splat(1.338398038e-01F));
  q = fma(q, square, splat(4.671730186e-01F));
  const Floats ratio = x * fma(p, square, splat(1)) / fma(q, square, splat(1));
  return min(splat(1), max(splat(-1), ratio));
}

/// With a relative error under 3e-7. Minus infinity for x <= 0; NaN and infinity pass.
MELISMA_INLINE Floats log10(Floats x) {
  constexpr int32_t kRootOfHalf = 0x3F3504F3;
  const auto is_subnormal = x < FLT_MIN;
  const auto bits = Words(is_subnormal ? x * 0x1p23F : x) - kRootOfHalf;
  const Floats exponent = to_floats((Ints(bits) >> 23) - (is_subnormal & 23));
  const auto mantissa = Floats((bits & 0x7FFFFFU) + kRootOfHalf);  // From sqrt(1/2) to sqrt(2).
  // ln m = 2 (s + s^3 / 3 + s^5 / 5 + ...) with |s| < 0.172, so five terms leave 2e-9 of it.
  constexpr float kScale = 0.868588964F;  // 2 / ln 10
  const Floats s = (mantissa - 1) / (mantissa + 1), square = s * s;
  Floats series = fma(splat(kScale / 9), square, splat(kScale / 7));
  series = fma(series, square, splat(kScale / 5));
  series = fma(series, square, splat(kScale / 3));
  series = fma(series, square, splat(kScale));
  const Floats result = fma(exponent, splat(0.301029996F), series * s);
  return x <= 0 ? splat(-INFINITY) : x < INFINITY ? result : x;
}

/// NaN is passed over.
MELISMA_INLINE Floats larger(Floats top, Floats x) { return x > top ? x : top; }

float largest(Context& context, const View& x) {
  const Scratch scratch = context.scratch(sizeof(Floats));
  for (int thread = 0; thread < context.threads(); ++thread) {
    store(splat(-INFINITY), scratch.of<float>(thread));
  }
  for_each_run(context, x.shape, kRunElements,
               [&](int64_t row, int64_t column, int64_t count, int thread) {
                 alignas(64) float spare[kRunElements];
                 const float* values = Run::in_row(x, row, column).read(count, spare);
                 Floats top = load(scratch.of<float>(thread));
                 int64_t i = 0;
                 for (; i + kLanes <= count; i += kLanes) top = larger(top, load(values + i));
                 top = larger(top, load_first(values + i, count - i, -INFINITY));
                 store(top, scratch.of<float>(thread));
               });
  Floats top = splat(-INFINITY);
  for (int thread = 0; thread < context.threads(); ++thread) {
    top = larger(top, load(scratch.of<float>(thread)));
  }
  return max_across(top)[0];
}

}  // namespace

void run(Context& context, const calls::Unary& call) {
  View views[] = {View(call.out), View(call.x)};
  merge_axes(views);
  switch (call.function) {
    case calls::Unary::Function::tanh:
      return map_elements(context, views[1], views[0], [](Floats x) { return tanh(x); });
    case calls::Unary::Function::gelu:
      return map_elements(context, views[1], views[0], [](Floats x) { return gelu(x); });
    case calls::Unary::Function::relu:
      return map_elements(context, views[1], views[0], [](Floats x) { return relu(x); });
    case calls::Unary::Function::silu:
      return map_elements(context, views[1], views[0], [](Floats x) { return silu(x); });
  }
}

void run(Context& context, const calls::ToDecibels& call) {
  View views[] = {View(call.out), View(call.x)};
  merge_axes(views);
  const ops::DecibelOptions& options = call.options;
  const float top = options.reference && !options.top_db ? 0 : largest(context, views[1]);
  const float reference = options.reference.value_or(top > 0 ? top : 1);
  const auto decibels = [reference, multiplier = options.multiplier](Floats x) {
    return multiplier * log10(x / reference);
  };
  // The function rises with x, so the largest result is that of the largest input.
  Floats floor = splat(options.cutoff_db);
  if (options.top_db) floor = larger(floor, decibels(splat(top)) - *options.top_db);
  map_elements(context, views[1], views[0], [=](Floats x) { return max(floor, decibels(x)); });
}

MELISMA_KERNELS_END
