// One attention head's keys or values, read for encoding.
#pragma once

#include <algorithm>

#include "backends/cpu/kernels/rows.h"
#include "backends/cpu/kernels/vector_math.h"

MELISMA_KERNELS_BEGIN

inline constexpr int kLargestHead = ops::kHeadSizes.back();
/// Keys are taken in blocks of this many, which is one group of the product with the values.
inline constexpr int kKeyBlock = 64;
/// Channels in one group of the product of queries and keys. Zeros fill up a smaller head.
inline constexpr int kHeadGroup = 64;
inline constexpr int kMostHeadGroups = kLargestHead / kHeadGroup;
/// The score of a key that must not be seen. Finite, so that differences of it are too.
inline constexpr float kMasked = -1e30F;

/// Turns q . k into a score whose exponential is taken to base 2.
inline float binary_scale(int64_t head_size) { return kLog2E * calls::score_scale(head_size); }

/// Calls body with the size as a std::integral_constant, for loops that gain by being unrolled.
template <size_t kIndex = 0, class Body>
MELISMA_INLINE void with_head_size(int64_t size, const Body& body) {
  constexpr int kSize = ops::kHeadSizes[kIndex];
  if constexpr (kIndex + 1 < ops::kHeadSizes.size()) {
    if (size != kSize) return with_head_size<kIndex + 1>(size, body);
  }
  body(std::integral_constant<int, kSize>());
}

/// Rows [first, first + count) of one head of a [rows, heads, size] tensor, less a typical row.
///
/// Keys and values carry large offsets that would use up the range of eight bits. Softmax does not
/// notice one taken from every key, and one taken from every value is added to the result. Any
/// offset is exact, so the mean of a sample will do.
class CenteredHead {
 public:
  CenteredHead(const Tensor& tensor, int64_t first, int64_t count, int64_t head)
      : elements_(tensor),
        stride_(tensor.stride(0)),
        start_(first * stride_ + head * tensor.stride(1)),
        count_(count),
        size_(tensor.extent(2)) {
    const int64_t samples = std::min<int64_t>(count, 48);
    float spare[kLargestHead];
    for (int64_t i = 0; i < samples; ++i) {
      const float* row = elements_.read(start_ + i * count / samples * stride_, size_, spare);
      for (int64_t c = 0; c < size_; c += kLanes) {
        store(fma(load(row + c), splat(1.0F / samples), load(center_ + c)), center_ + c);
      }
    }
  }

  const float* center() const { return center_; }

  /// Rows past the last are zero.
  void read_row(int64_t row, float* to) const {
    if (row >= count_) return static_cast<void>(std::fill_n(to, size_, 0.0F));
    with_head_size(size_, [&](auto size) {
      elements_.prefetch(start_ + std::min(row + 8, count_ - 1) * stride_, size);
      const float* from = elements_.read(start_ + row * stride_, size, to);
      for (int c = 0; c < size; c += kLanes) store(load(from + c) - load(center_ + c), to + c);
    });
  }

  /// One block of rows, transposed. Channels past the head's size are left as they are.
  void read_channels(int64_t block, float (&to)[kLargestHead][kKeyBlock]) const {
    for (int key = 0; key < kKeyBlock; key += kLanes) {
      float rows[kLanes][kLargestHead];
      for (int i = 0; i < kLanes; ++i) read_row(block * kKeyBlock + key + i, rows[i]);
      for (int64_t c = 0; c < size_; c += kLanes) {
        Floats square[kLanes];
        MELISMA_UNROLL
        for (int i = 0; i < kLanes; ++i) square[i] = load(rows[i] + c);
        transpose(square);
        MELISMA_UNROLL
        for (int i = 0; i < kLanes; ++i) store(square[i], to[c + i] + key);
      }
    }
  }

 private:
  Elements elements_;
  int64_t stride_;
  int64_t start_;
  int64_t count_;
  int64_t size_;
  float center_[kLargestHead] = {};
};

/// The biases of `count` keys to base 2, or zeros if there are none, then kMasked to a whole block.
inline void prepare_biases(const float* biases, int64_t count, float* to) {
  for (int64_t key = 0; key < count; ++key) to[key] = biases == nullptr ? 0 : biases[key] * kLog2E;
  std::fill(to + count, to + round_up(count, kKeyBlock), kMasked);
}

MELISMA_KERNELS_END
