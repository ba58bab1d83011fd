// The layer norm of one row, for its own operator and for the products that begin with it.
#pragma once

#include <cmath>

#include "backends/cpu/kernels/simd.h"

MELISMA_KERNELS_BEGIN

/// The sum of term(x) over a row, in four chains so that latency does not set the pace. Lanes past
/// the end read as `rest`, whose term must be 0.
template <class Term>
MELISMA_INLINE float sum_of(const float* x, int64_t width, float rest, const Term& term) {
  Floats chains[4] = {};
  int64_t i = 0;
  for (; i + 4 * kLanes <= width; i += 4 * kLanes) {
    MELISMA_UNROLL
    for (int c = 0; c < 4; ++c) chains[c] += term(load(x + i + c * kLanes));
  }
  for (; i + kLanes <= width; i += kLanes) chains[0] += term(load(x + i));
  if (i < width) chains[1] += term(load_first(x + i, width - i, rest));
  return sum_across((chains[0] + chains[1]) + (chains[2] + chains[3]))[0];
}

inline void layer_norm_row(const float* x, const float* gain, const float* bias, float* out,
                           int64_t width, float epsilon) {
  const float mean = sum_of(x, width, 0, [](Floats v) { return v; }) / width;
  const float variance =
      sum_of(x, width, mean, [=](Floats v) { return (v - mean) * (v - mean); }) / width;
  const float scale = 1 / std::sqrt(variance + epsilon);
  int64_t i = 0;
  for (; i + kLanes <= width; i += kLanes) {
    store(fma((load(x + i) - mean) * scale, load(gain + i), load(bias + i)), out + i);
  }
  for (; i < width; ++i) out[i] = (x[i] - mean) * scale * gain[i] + bias[i];
}

MELISMA_KERNELS_END
