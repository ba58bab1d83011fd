// The functions of src/backends/cuda/ptx.kernel, written from the PTX manual's tables of which lane
// holds which element.
#pragma once

#include <array>
#include <cstring>
#include <limits>

#include "emulator/cuda_builtins.h"

namespace melisma::simt {

/// What one lane brings to mma.m16n8k16: its registers' elements, low half first.
struct MmaOperands {
  std::array<float, 8> a;
  std::array<float, 4> b;
};

using MatrixRow = std::array<uint16_t, 8>;

inline float half_in(unsigned word, int half) {
  return to_float(Half{static_cast<uint16_t>(word >> (16 * half))});
}

inline uint4 load_matrices(const uint16_t* row, bool transposes, int site) {
  const int lane = thread_index() % kWarpSize;
  const auto rows = exchange(std::bit_cast<MatrixRow>(*reinterpret_cast<const uint4*>(row)), site);
  MatrixRow mine{};
  for (int i = 0; i < 8; ++i) {
    const int matrix = i / 2;
    const int across = lane % 4 * 2 + i % 2;
    mine[i] =
        transposes ? rows[8 * matrix + across][lane / 4] : rows[8 * matrix + lane / 4][across];
  }
  return std::bit_cast<uint4>(mine);
}

}  // namespace melisma::simt

inline void multiply_add(uint4 a, unsigned first, unsigned second, float* sums) {
  using namespace melisma::simt;
  const std::array words = {a.x, a.y, a.z, a.w};
  MmaOperands own{};
  for (int i = 0; i < 8; ++i) own.a[i] = half_in(words[i / 2], i % 2);
  for (int i = 0; i < 4; ++i) own.b[i] = half_in(i < 2 ? first : second, i % 2);
  const auto lanes = exchange(own, __COUNTER__);
  const int lane = thread_index() % kWarpSize;
  for (int i = 0; i < 4; ++i) {
    const int row = lane / 4 + i / 2 * 8;
    const int column = lane % 4 * 2 + i % 2;
    float sum = 0;
#pragma GCC unroll 16
    for (int k = 0; k < 16; ++k) {
      sum += lanes[row % 8 * 4 + k % 8 / 2].a[k / 8 * 4 + row / 8 * 2 + k % 2] *
             lanes[column * 4 + k % 8 / 2].b[k / 8 * 2 + k % 2];
    }
    sums[i] += sum;
  }
}

inline uint4 load_matrices(const uint16_t* row) {
  return melisma::simt::load_matrices(row, false, __COUNTER__);
}

inline uint4 load_matrices_transposed(const uint16_t* row) {
  return melisma::simt::load_matrices(row, true, __COUNTER__);
}

/// The old bytes are gone at once, and the new ones come as late as they may.
inline void start_copy(uint16_t* to, const uint16_t* from) {
  auto* target = reinterpret_cast<uint4*>(to);
  const auto* source = reinterpret_cast<const uint4*>(from);
  *target = {~0U, ~0U, ~0U, ~0U};
  melisma::simt::put_off([target, source] { *target = *source; });
}

inline void finish_copies() { melisma::simt::catch_up(); }

inline float quick_exp2(float x) {
  const float result = std::exp2(x);
  return result < std::numeric_limits<float>::min() ? 0 : result;
}
