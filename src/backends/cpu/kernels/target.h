// Every file of this folder is compiled once for each instruction set, with MELISMA_ISA naming it.
// Code between MELISMA_KERNELS_BEGIN and MELISMA_KERNELS_END lands in that set's namespace and may
// use its instructions. Headers are included outside, so that an inline function that they share
// with other files never holds an instruction that the processor may lack. The files are compiled
// as one unit, so their private names must differ.
#pragma once

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#if defined(MELISMA_ISA_AVX512_VNNI)
#define MELISMA_VECTOR_BYTES 64
#define MELISMA_FEATURES \
  "avx2,fma,f16c,avx512f,avx512vl,avx512bw,avx512dq,avx512vnni,amx-tile,amx-int8"
#elif defined(MELISMA_ISA_AVX_VNNI)
#define MELISMA_VECTOR_BYTES 32
#define MELISMA_FEATURES "avx2,fma,f16c,avxvnni"
#elif defined(MELISMA_ISA_AVX2)
#define MELISMA_VECTOR_BYTES 32
#define MELISMA_FEATURES "avx2,fma,f16c"
#elif defined(MELISMA_ISA_NEON_DOT)
#define MELISMA_VECTOR_BYTES 16
#define MELISMA_FEATURES "arch=armv8.2-a+dotprod"
#else
#define MELISMA_VECTOR_BYTES 16
#endif

#define MELISMA_PRAGMA_TEXT(text) _Pragma(#text)
#define MELISMA_PRAGMA(text) MELISMA_PRAGMA_TEXT(text)

#if !defined(MELISMA_FEATURES) || defined(__ARM_FEATURE_DOTPROD)  // As on all of Apple's chips.
#define MELISMA_PUSH_TARGET
#define MELISMA_POP_TARGET
#elif defined(__clang__)
#define MELISMA_PUSH_TARGET \
  MELISMA_PRAGMA(           \
      clang attribute push(__attribute__((target(MELISMA_FEATURES))), apply_to = function))
#define MELISMA_POP_TARGET MELISMA_PRAGMA(clang attribute pop)
#else
#define MELISMA_PUSH_TARGET \
  MELISMA_PRAGMA(GCC push_options) MELISMA_PRAGMA(GCC target MELISMA_FEATURES)
#define MELISMA_POP_TARGET MELISMA_PRAGMA(GCC pop_options)
#endif

// GCC 16 drops whatever follows a target pragma in the same macro.
#define MELISMA_KERNELS_BEGIN           \
  namespace melisma::cpu::MELISMA_ISA { \
  MELISMA_PUSH_TARGET
#define MELISMA_KERNELS_END \
  }                         \
  MELISMA_POP_TARGET

#define MELISMA_INLINE inline __attribute__((always_inline))
/// Before a loop over registers, whose bound is a constant.
#define MELISMA_UNROLL _Pragma("GCC unroll 32")
