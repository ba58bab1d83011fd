// Packed weights are [panel][group] of a format's Panel, with the outputs padded to whole strips. A
// convolution's inputs are reordered to [tap][channel].
#pragma once

#include "backends/cpu/kernels/product.h"
#include "backends/cpu/kernels/rows.h"

MELISMA_KERNELS_BEGIN

/// The outputs that are summed, then finished and written, at a time.
inline constexpr int64_t kStrip = 64;

template <class Format>
int64_t groups_of(const ops::PackedWeights& weights) {
  return divide_up(weights.inputs(), Format::kDepth);
}

/// `count` elements, `stride` apart.
inline void gather(const Elements& x, int64_t offset, int64_t stride, int64_t count, float* to) {
  if (stride == 1) return x.copy_to(offset, count, to);
  for (int64_t i = 0; i < count; ++i) to[i] = *x.read(offset + i * stride, 1, to + i);
}

MELISMA_KERNELS_END
