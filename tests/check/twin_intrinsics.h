// Included before every kernel file, this lets the avx-vnni or avx512-vnni kernels run on an AVX2
// processor. They keep their vector width, tiles and data layout; only the intrinsics that AVX2
// lacks are replaced, by twins written from Intel's description of each.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <limits>

#include "backends/cpu/kernels/target.h"

#undef MELISMA_FEATURES
#define MELISMA_FEATURES "avx2,fma,f16c"

MELISMA_PUSH_TARGET
namespace melisma::twins {

template <class To, class From>
To same_bits(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

template <class Lane, class Vector>
auto lanes(const Vector& x) {
  return same_bits<std::array<Lane, sizeof(Vector) / sizeof(Lane)>>(x);
}

/// Unsigned bytes of `a` times signed bytes of `b`, four to a lane. The sum wraps.
template <class Vector>
[[gnu::noinline]] Vector dpbusd(Vector sums, Vector a, Vector b) {
  auto totals = lanes<uint32_t>(sums);
  const auto left = lanes<uint8_t>(a);
  const auto right = lanes<int8_t>(b);
  for (size_t i = 0; i < left.size(); ++i) totals[i / 4] += left[i] * right[i];
  return same_bits<Vector>(totals);
}

inline __m512 masked_load(__m512 rest, unsigned mask, const float* from) {
  auto values = lanes<float>(rest);
  for (size_t i = 0; i < values.size(); ++i) {
    if ((mask >> i & 1U) != 0) values[i] = from[i];
  }
  return same_bits<__m512>(values);
}

inline void masked_store(float* to, unsigned mask, __m512 x) {
  const auto values = lanes<float>(x);
  for (size_t i = 0; i < values.size(); ++i) {
    if ((mask >> i & 1U) != 0) to[i] = values[i];
  }
}

/// In each 128 bits, the lanes of `a` and then those of `b`, narrowed with saturation.
template <class Wide, class Narrow>
__m512i packs(__m512i a, __m512i b) {
  constexpr size_t kEach = 16 / sizeof(Wide);
  const std::array sources = {lanes<Wide>(a), lanes<Wide>(b)};
  std::array<Narrow, 8 * kEach> result;
  for (size_t i = 0; i < result.size(); ++i) {
    const Wide value = sources[i / kEach % 2][i / (2 * kEach) * kEach + i % kEach];
    result[i] = static_cast<Narrow>(std::clamp<Wide>(value, std::numeric_limits<Narrow>::min(),
                                                     std::numeric_limits<Narrow>::max()));
  }
  return same_bits<__m512i>(result);
}

/// Applies a function to the 16 lanes of its arguments, giving 0 where the mask is clear.
template <class Result, auto Function, class Lane = float, class... Vectors>
[[gnu::noinline]] Result each(unsigned mask, Vectors... x) {
  std::array<decltype(Function(lanes<Lane>(x)[0]...)), 16> result = {};
  for (unsigned i = 0; i < 16; ++i) {
    if ((mask >> i & 1U) != 0) result[i] = Function(lanes<Lane>(x)[i]...);
  }
  return same_bits<Result>(result);
}

inline float fused(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline float lesser(float a, float b) { return a < b ? a : b; }
inline float greater(float a, float b) { return a > b ? a : b; }
inline float root(float x) { return __builtin_sqrtf(x); }
inline float above_floor(float x) { return x - __builtin_floorf(x); }
inline float scaled(float x, float power) { return x * __builtin_exp2f(__builtin_floorf(power)); }
inline int32_t nearest(float x) { return _mm_cvtss_si32(_mm_set_ss(x)); }
inline float widened(uint16_t half) { return _cvtsh_ss(half); }
template <int Rounding>
uint16_t narrowed(float x) {
  return _cvtss_sh(x, Rounding);
}

/// AMX's registers, in the one shape that the kernels configure.
inline thread_local uint8_t tiles[8][16][64];

inline void load_tile(int tile, const void* from, size_t stride) {
  for (int row = 0; row < 16; ++row)
    std::memcpy(tiles[tile][row], static_cast<const char*>(from) + row * stride, 64);
}

inline void store_tile(int tile, void* to, size_t stride) {
  for (int row = 0; row < 16; ++row)
    std::memcpy(static_cast<char*>(to) + row * stride, tiles[tile][row], 64);
}

/// Signed rows of `a` times unsigned columns of `b`, which has four of a column's bytes to a row.
inline void dpbsud(int sums, int a, int b) {
  for (int row = 0; row < 16; ++row) {
    auto totals = lanes<int32_t>(tiles[sums][row]);
    for (int k = 0; k < 64; ++k) {
      for (int column = 0; column < 16; ++column)
        totals[column] +=
            static_cast<int8_t>(tiles[a][row][k]) * tiles[b][k / 4][4 * column + k % 4];
    }
    std::memcpy(tiles[sums][row], totals.data(), 64);
  }
}

}  // namespace melisma::twins
MELISMA_POP_TARGET

// These take a constant, so compilers may make them macros.
#undef _mm512_maskz_cvtps_ph
#undef _mm512_maskz_reduce_ps
#define _mm256_dpbusd_avx_epi32 twins::dpbusd
#define _mm512_dpbusd_epi32 twins::dpbusd
#define _mm512_mask_loadu_ps twins::masked_load
#define _mm512_mask_storeu_ps twins::masked_store
#define _mm512_packs_epi32 twins::packs<int32_t, int16_t>
#define _mm512_packs_epi16 twins::packs<int16_t, int8_t>
#define _mm512_fmadd_ps(a, b, c) twins::each<__m512, twins::fused>(0xFFFF, a, b, c)
#define _mm512_maskz_min_ps twins::each<__m512, twins::lesser>
#define _mm512_maskz_max_ps twins::each<__m512, twins::greater>
#define _mm512_maskz_sqrt_ps twins::each<__m512, twins::root>
#define _mm512_maskz_scalef_ps twins::each<__m512, twins::scaled>
#define _mm512_maskz_reduce_ps(mask, x, downwards) \
  (static_cast<void>(downwards), twins::each<__m512, twins::above_floor>(mask, x))
#define _mm512_maskz_cvtps_epi32 twins::each<__m512i, twins::nearest>
#define _mm512_maskz_cvtph_ps twins::each<__m512, twins::widened, uint16_t>
#define _mm512_maskz_cvtps_ph(mask, x, rounding) \
  twins::each<__m256i, twins::narrowed<rounding>>(mask, x)

#undef _tile_loadd
#undef _tile_stored
#undef _tile_zero
#undef _tile_dpbsud
#define _tile_loadconfig(shapes) static_cast<void>(shapes)
#define _tile_release()
#define _tile_loadd twins::load_tile
#define _tile_stored twins::store_tile
#define _tile_zero(tile) std::memset(twins::tiles[tile], 0, sizeof twins::tiles[tile])
#define _tile_dpbsud twins::dpbsud

// The kernels' only assembly is empty, and names registers that AVX2 lacks.
#if MELISMA_VECTOR_BYTES == 64
#define asm(...)
#define volatile(...) ("")
#endif
