// Functions of vectors, which pass NaN on, and the parts of a softmax that kernels fuse with other
// work.
#pragma once

#include <limits>

#include "backends/cpu/kernels/simd.h"
#include "melisma/ops.h"

MELISMA_KERNELS_BEGIN

inline constexpr float kLog2E = 1.44269504F;

/// Adding this to |x| < 2^22 leaves round(x) in the low bits of the sum.
inline constexpr float kRounder = 0x1.8p23F;

/// 2^x for x <= 127, with a relative error under 2e-7; exactly 0 from -126.5 down.
MELISMA_INLINE Floats exp2(Floats x) {
  x = max(splat(-127), x);
  const Floats shifted = x + (kRounder + 127);
  const Floats f = x - (shifted - (kRounder + 127));  // Within [-1/2, 1/2].
  // The Taylor series of 2^f to degree 6; the remainder is at most 1.3e-7.
  Floats p = fma(splat(1.5403530e-4F), f, splat(1.3333558e-3F));
  p = fma(p, f, splat(9.6181291e-3F));
  p = fma(p, f, splat(5.5504109e-2F));
  p = fma(p, f, splat(2.4022651e-1F));
  p = fma(p, f, splat(6.9314718e-1F));
  return fma(p, f, splat(1)) * Floats(Words(shifted) << 23U);
}

/// e^x for x <= 0, as softmax needs it: the absolute error is under 2e-7.
MELISMA_INLINE Floats exp(Floats x) { return exp2(x * kLog2E); }

/// x (1 + erf(x / sqrt 2)) / 2, as max(x, 0) - |x| Q(|x|) with Q the normal distribution's tail.
MELISMA_INLINE Floats gelu(Floats x) {
  const Floats a = min(splat(6), abs(x));  // 6 Q(6) is 6e-9.
  // A fit to log2 Q on [0, 6], weighted by its effect on the result.
  Floats p = fma(splat(2.76633296e-05F), a, splat(-7.20488265e-04F));
  p = fma(p, a, splat(7.91631506e-03F));
  p = fma(p, a, splat(-5.31510638e-02F));
  p = fma(p, a, splat(-4.58969863e-01F));
  p = fma(p, a, splat(-1.15113669e+00F));
  p = fma(p, a, splat(-9.99999352e-01F));
  return fma(-a, exp2(p), max(splat(0), x));
}

MELISMA_INLINE Floats relu(Floats x) { return max(splat(0), x); }

/// 1 + e^-x, or 2^126 if that is less.
MELISMA_INLINE Floats inverse_sigmoid(Floats x) { return 1 + exp2(min(splat(126), x * -kLog2E)); }
MELISMA_INLINE Floats sigmoid(Floats x) { return 1 / inverse_sigmoid(x); }
/// Below -64 it is that of -64, 1e-26: the quotient then neither grows again nor is subnormal.
MELISMA_INLINE Floats silu(Floats x) {
  x = max(splat(-64), x);
  return x / inverse_sigmoid(x);
}

/// Calls body with the activation as a function of a vector.
template <class Body>
MELISMA_INLINE void with_activation(ops::Activation activation, const Body& body) {
  switch (activation) {
    case ops::Activation::none:
      return body([](Floats x) { return x; });
    case ops::Activation::gelu:
      return body([](Floats x) { return gelu(x); });
    case ops::Activation::relu:
      return body([](Floats x) { return relu(x); });
    case ops::Activation::silu:
      return body([](Floats x) { return silu(x); });
  }
}

inline constexpr float kMinusInfinity = -std::numeric_limits<float>::infinity();

/// May pass over a NaN.
inline float row_max(const float* x, int64_t count) {
  const Floats lowest = splat(kMinusInfinity);
  Floats peaks[4] = {lowest, lowest, lowest, lowest};
  int64_t i = 0;
  for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
    MELISMA_UNROLL
    for (int v = 0; v < 4; ++v) peaks[v] = max(peaks[v], load(x + i + v * kLanes));
  }
  Floats peak = max(max(peaks[0], peaks[1]), max(peaks[2], peaks[3]));
  for (; i + kLanes <= count; i += kLanes) peak = max(peak, load(x + i));
  if (i < count) peak = max(peak, load_first(x + i, count - i, kMinusInfinity));
  return max_across(peak)[0];
}

/// Replaces x with 2^(x - its maximum) and returns the sum. `count` is a multiple of kLanes.
inline float exponentiate_row(float* x, int64_t count) {
  const float peak = row_max(x, count);
  Floats sum = {};
  for (int64_t i = 0; i < count; i += kLanes) {
    const Floats gap = load(x + i) - peak;
    const Floats weight = gap < -60 ? Floats{} : exp2(gap);  // Subnormal products are slow.
    sum += weight;
    store(weight, x + i);
  }
  return sum_across(sum)[0];
}

MELISMA_KERNELS_END
