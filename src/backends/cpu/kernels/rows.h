// Contiguous rows of a floating tensor as f32, so that a kernel need not be compiled for each type.
#pragma once

#include "backends/cpu/context.h"
#include "backends/cpu/kernels/simd.h"

MELISMA_KERNELS_BEGIN

/// A floating tensor's elements, addressed by their distance from the first.
class Elements {
 public:
  explicit Elements(const Tensor& tensor) : start_(data<void>(tensor)), dtype_(tensor.dtype()) {}

  /// Converts `count` elements into `to`.
  void copy_to(int64_t offset, int64_t count, float* to) const {
    with_floating(dtype_, [&](auto* type) {
      convert(static_cast<decltype(type)>(start_) + offset, to, count);
    });
  }

  /// The elements where they lie if they are f32, or else converted into `spare`.
  const float* read(int64_t offset, int64_t count, float* spare) const {
    if (dtype_ == DType::f32) return static_cast<const float*>(start_) + offset;
    copy_to(offset, count, spare);
    return spare;
  }

  /// Inline by force: GCC takes a function that only prefetches for one with no effect, and drops
  /// it.
  MELISMA_INLINE void prefetch(int64_t offset, int64_t count) const {
    const int64_t size = dtype_ == DType::f32 ? 4 : 2;
    const std::byte* first = static_cast<const std::byte*>(start_) + offset * size;
    for (int64_t byte = 0; byte < count * size; byte += 64) __builtin_prefetch(first + byte);
  }

  /// Where to compute elements that will be given to write: in place if they are f32.
  float* place(int64_t offset, float* spare) const {
    return dtype_ == DType::f32 ? static_cast<float*>(start_) + offset : spare;
  }

  void write(int64_t offset, int64_t count, const float* from) const {
    if (from == place(offset, nullptr)) return;
    with_floating(dtype_, [&](auto* type) {
      convert(from, static_cast<decltype(type)>(start_) + offset, count);
    });
  }

 private:
  void* start_;
  DType dtype_;
};

/// What an index out of range gives.
inline void write_nan(const Tensor& tensor, int64_t offset, int64_t count) {
  const float nan = __builtin_nanf("");
  for (int64_t i = 0; i < count; ++i) Elements(tensor).write(offset + i, 1, &nan);
}

MELISMA_KERNELS_END
