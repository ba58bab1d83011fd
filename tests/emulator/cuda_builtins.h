// What nvcc has built in and cuda_fp16.h declares, as far as the prelude and the kernels use it.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "core/half.h"
#include "emulator/simt.h"

#define __global__
#define __device__
#define __forceinline__ static inline
#define __launch_bounds__(threads, groups)
#define __grid_constant__
#define __align__(bytes) __attribute__((aligned(bytes)))
// One group runs at a time. The section lets the emulator spoil shared memory between groups.
#define __shared__ static __attribute__((section("simt_shared")))

struct Index {
  unsigned x;
};
static Index blockIdx;
#define threadIdx (Index{static_cast<unsigned>(melisma::simt::thread_index())})

#define __syncthreads() melisma::simt::barrier(__COUNTER__)
#define __syncwarp() melisma::simt::shuffle(0, 0, __COUNTER__)
#define __shfl_xor_sync(mask, value, distance) \
  melisma::simt::shuffle(value, (threadIdx.x ^ (distance)) % melisma::simt::kWarpSize, __COUNTER__)

struct alignas(16) float4 {
  float x, y, z, w;
};

struct alignas(8) float2 {
  float x, y;
};

struct alignas(8) ushort4 {
  unsigned short x, y, z, w;
};

struct alignas(8) uint2 {
  unsigned x, y;
};

struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

struct alignas(4) __half2 {
  melisma::Half x, y;
};

inline uint2 make_uint2(unsigned x, unsigned y) { return {x, y}; }
inline uint4 make_uint4(unsigned x, unsigned y, unsigned z, unsigned w) { return {x, y, z, w}; }
inline float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }

inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }
inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline melisma::Half __ushort_as_half(unsigned short bits) { return {bits}; }
inline unsigned short __half_as_ushort(melisma::Half value) { return value.bits; }
inline float __half2float(melisma::Half value) { return melisma::to_float(value); }
inline melisma::Half __float2half_rn(float x) { return melisma::from_float<melisma::Half>(x); }
inline __half2 __floats2half2_rn(float x, float y) {
  return {__float2half_rn(x), __float2half_rn(y)};
}
inline __half2 __hsub2(__half2 a, __half2 b) {
  return __floats2half2_rn(__half2float(a.x) - __half2float(b.x),
                           __half2float(a.y) - __half2float(b.y));
}

using std::exp, std::exp2, std::fabs, std::fmax, std::fmin, std::log, std::log10, std::max,
    std::min, std::rint, std::sqrt, std::tanh;

/// The product is exact in double, and this is many times quicker than a call to fmaf.
inline float fma(float a, float b, float c) { return static_cast<float>(double{a} * b + c); }
inline float sinpi(float x) { return static_cast<float>(std::sin(std::numbers::pi * x)); }
inline float cospi(float x) { return static_cast<float>(std::cos(std::numbers::pi * x)); }
