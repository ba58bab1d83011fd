// The compiler's vector types at the width of the instruction set being compiled, and the few
// things that their operators cannot say. Loads and stores need no alignment.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "backends/cpu/kernels/target.h"
#include "core/half.h"
#include "melisma/tensor.h"

MELISMA_KERNELS_BEGIN

inline constexpr int kLanes = MELISMA_VECTOR_BYTES / 4;
#if MELISMA_VECTOR_BYTES == 64 || defined(__aarch64__)
inline constexpr int kRegisters = 32;
#else
inline constexpr int kRegisters = 16;
#endif

// A functional cast from one of these to another keeps the bits.
using Floats = float __attribute__((vector_size(MELISMA_VECTOR_BYTES)));
using Ints = int32_t __attribute__((vector_size(MELISMA_VECTOR_BYTES)));
using Words = uint32_t __attribute__((vector_size(MELISMA_VECTOR_BYTES)));
using NarrowWords = uint16_t __attribute__((vector_size(MELISMA_VECTOR_BYTES / 2)));

template <class T>
MELISMA_INLINE T load_as(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
MELISMA_INLINE void store_as(T value, void* to) {
  std::memcpy(to, &value, sizeof value);
}

MELISMA_INLINE Floats splat(float value) { return value - Floats{}; }  // Unlike +, keeps -0.
MELISMA_INLINE Ints splat_int(int32_t value) { return value + Ints{}; }
MELISMA_INLINE Floats to_floats(Ints x) { return __builtin_convertvector(x, Floats); }
MELISMA_INLINE Floats abs(Floats x) { return Floats(Ints(x) & 0x7FFFFFFF); }

/// 0, 1, 2, ...
MELISMA_INLINE Ints lane_numbers() {
  static constexpr int32_t kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load_as<Ints>(kNumbers);
}

// fma(a, b, c) is a * b + c, rounded once wherever the processor can.
// min and max give their second argument when that is NaN, and either one when the first is.
// round_to_ints rounds to nearest even.
#if MELISMA_VECTOR_BYTES == 64
// The masked forms spare us GCC's warnings about the undefined vectors in the plain ones.
inline constexpr __mmask16 kAll = 0xFFFF;
MELISMA_INLINE Floats fma(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
MELISMA_INLINE Floats min(Floats a, Floats b) { return _mm512_maskz_min_ps(kAll, a, b); }
MELISMA_INLINE Floats max(Floats a, Floats b) { return _mm512_maskz_max_ps(kAll, a, b); }
MELISMA_INLINE Floats sqrt(Floats x) { return _mm512_maskz_sqrt_ps(kAll, x); }
MELISMA_INLINE Ints round_to_ints(Floats x) { return Ints(_mm512_maskz_cvtps_epi32(kAll, x)); }
MELISMA_INLINE Floats load(const Half* from) {
  return _mm512_maskz_cvtph_ps(kAll, load_as<__m256i>(from));
}
MELISMA_INLINE void store(Floats x, Half* to) {
  store_as(_mm512_maskz_cvtps_ph(kAll, x, _MM_FROUND_TO_NEAREST_INT), to);
}
#elif MELISMA_VECTOR_BYTES == 32
MELISMA_INLINE Floats fma(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
MELISMA_INLINE Floats min(Floats a, Floats b) { return _mm256_min_ps(a, b); }
MELISMA_INLINE Floats max(Floats a, Floats b) { return _mm256_max_ps(a, b); }
MELISMA_INLINE Floats sqrt(Floats x) { return _mm256_sqrt_ps(x); }
MELISMA_INLINE Ints round_to_ints(Floats x) { return Ints(_mm256_cvtps_epi32(x)); }
MELISMA_INLINE Floats load(const Half* from) { return _mm256_cvtph_ps(load_as<__m128i>(from)); }
MELISMA_INLINE void store(Floats x, Half* to) {
  store_as(_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT), to);
}
#elif defined(__x86_64__)
MELISMA_INLINE Floats fma(Floats a, Floats b, Floats c) { return a * b + c; }
MELISMA_INLINE Floats min(Floats a, Floats b) { return _mm_min_ps(a, b); }
MELISMA_INLINE Floats max(Floats a, Floats b) { return _mm_max_ps(a, b); }
MELISMA_INLINE Floats sqrt(Floats x) { return _mm_sqrt_ps(x); }
MELISMA_INLINE Ints round_to_ints(Floats x) { return Ints(_mm_cvtps_epi32(x)); }
MELISMA_INLINE Floats load(const Half* from) {  // As to_float(Half), four at a time.
  const Words bits = __builtin_convertvector(load_as<NarrowWords>(from), Words);
  const Words shifted = (bits & 0x7FFFU) << 13U;
  const Words special = Words(Ints(shifted) >= 0x0F800000) & 0x7F800000U;
  return Floats(((bits & 0x8000U) << 16U) | special | Words(Floats(shifted) * 0x1p112F));
}
MELISMA_INLINE void store(Floats x, Half* to) {
  for (int lane = 0; lane < kLanes; ++lane) to[lane] = from_float<Half>(x[lane]);
}
#elif defined(__aarch64__)
MELISMA_INLINE Floats fma(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
MELISMA_INLINE Floats min(Floats a, Floats b) { return vminq_f32(a, b); }
MELISMA_INLINE Floats max(Floats a, Floats b) { return vmaxq_f32(a, b); }
MELISMA_INLINE Floats sqrt(Floats x) { return vsqrtq_f32(x); }
MELISMA_INLINE Ints round_to_ints(Floats x) { return vcvtnq_s32_f32(x); }
MELISMA_INLINE Floats load(const Half* from) { return vcvt_f32_f16(load_as<float16x4_t>(from)); }
MELISMA_INLINE void store(Floats x, Half* to) { store_as(vcvt_f16_f32(x), to); }
#else
#error "melisma runs on x86-64 and 64-bit Arm"
#endif

MELISMA_INLINE Floats load(const float* from) { return load_as<Floats>(from); }
MELISMA_INLINE void store(Floats x, float* to) { store_as(x, to); }

MELISMA_INLINE Floats load(const BFloat* from) {
  return Floats(__builtin_convertvector(load_as<NarrowWords>(from), Words) << 16U);
}

MELISMA_INLINE void store(Floats x, BFloat* to) {
  const auto bits = Words(x);
  const Words rounded =
      Ints(abs(x)) > 0x7F800000 ? bits | 0x400000U : bits + 0x7FFFU + ((bits >> 16U) & 1U);
  store_as(__builtin_convertvector(rounded >> 16U, NarrowWords), to);
}

/// The first `count` lanes from memory, at most kLanes, and `rest` in the others.
template <class T>
MELISMA_INLINE Floats load_first(const T* from, int64_t count, float rest = 0) {
  T lanes[kLanes] = {};
  std::memcpy(lanes, from, count * sizeof(T));
  return lane_numbers() < static_cast<int32_t>(count) ? load(lanes) : splat(rest);
}

template <class T>
MELISMA_INLINE void store_first(Floats x, T* to, int64_t count) {
  T lanes[kLanes];
  store(x, lanes);
  std::memcpy(to, lanes, count * sizeof(T));
}

#if MELISMA_VECTOR_BYTES == 64
MELISMA_INLINE Floats load_first(const float* from, int64_t count, float rest = 0) {
  return _mm512_mask_loadu_ps(splat(rest), (1U << count) - 1, from);
}

MELISMA_INLINE void store_first(Floats x, float* to, int64_t count) {
  _mm512_mask_storeu_ps(to, (1U << count) - 1, x);
}
#endif

/// to[i] = function(from[i]), a vector at a time.
template <class From, class To, class Function>
MELISMA_INLINE void transform(const From* from, To* to, int64_t count, const Function& function) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) store(function(load(from + i)), to + i);
  if (i < count) store_first(function(load_first(from + i, count - i)), to + i, count - i);
}

template <class From, class To>
MELISMA_INLINE void convert(const From* from, To* to, int64_t count) {
  transform(from, to, count, [](Floats x) { return x; });
}

template <int Mask, class Vector, size_t... Lane>
MELISMA_INLINE Vector exchange(Vector x, std::index_sequence<Lane...> /*lanes*/) {
  return __builtin_shufflevector(x, x, (Lane ^ Mask)...);
}

/// Lane i takes the value of lane i ^ Mask.
template <int Mask, class Vector>
MELISMA_INLINE Vector exchange(Vector x) {
  return exchange<Mask>(x, std::make_index_sequence<kLanes>{});
}

/// Each lane takes the sum of the lanes whose numbers are the same as its own modulo Period.
template <int Period = 1, class Vector>
MELISMA_INLINE Vector sum_across(Vector x) {
  if constexpr (Period < kLanes) return sum_across<Period * 2>(x + exchange<Period>(x));
  return x;
}

template <int Period = 1>
MELISMA_INLINE Floats max_across(Floats x) {
  if constexpr (Period < kLanes) return max_across<Period * 2>(max(x, exchange<Period>(x)));
  return x;
}

template <int Bit, size_t... Lane>
MELISMA_INLINE void swap_blocks(Floats& a, Floats& b, std::index_sequence<Lane...> /*lanes*/) {
  const Floats low = __builtin_shufflevector(a, b, ((Lane & Bit) ? Lane - Bit + kLanes : Lane)...);
  b = __builtin_shufflevector(a, b, ((Lane & Bit) ? Lane + kLanes : Lane + Bit)...);
  a = low;
}

/// Transposes a square of lanes.
template <int Bit = 1>
MELISMA_INLINE void transpose(Floats (&rows)[kLanes]) {
  MELISMA_UNROLL
  for (int row = 0; row < kLanes; ++row) {
    if (!(row & Bit))
      swap_blocks<Bit>(rows[row], rows[row | Bit], std::make_index_sequence<kLanes>{});
  }
  if constexpr (Bit * 2 < kLanes) transpose<Bit * 2>(rows);
}

/// Calls body with a null pointer to the element type of a floating tensor.
template <class Body>
MELISMA_INLINE void with_floating(DType dtype, const Body& body) {
  if (dtype == DType::f32) return body(static_cast<float*>(nullptr));
  if (dtype == DType::f16) return body(static_cast<Half*>(nullptr));
  return body(static_cast<BFloat*>(nullptr));
}

MELISMA_KERNELS_END
