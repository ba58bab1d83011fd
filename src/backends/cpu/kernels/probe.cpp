// The loops that measure what the processor can do at best; see Backend::probe.
#include "backends/cpu/context.h"
#include "backends/cpu/kernels/amx_product.h"
#include "backends/cpu/kernels/int8_dot.h"

MELISMA_KERNELS_BEGIN
namespace {

constexpr int kChains = 12;  // More than any multiplier's latency times its number of ports.
constexpr int64_t kRounds = 1 << 14;
constexpr int64_t kTasksPerThread = 32;

/// The compiler must compute the value, and may assume nothing about it afterwards.
template <class Vector>
MELISMA_INLINE void hide(Vector& value) {
#if defined(__x86_64__)
  asm volatile("" : "+x"(value));
#else
  asm volatile("" : "+w"(value));
#endif
}

template <class Vector, class Step>
MELISMA_INLINE void repeat(Vector factor, const Step& step) {
  Vector sums[kChains] = {};
  for (int64_t round = 0; round < kRounds; ++round) {
    MELISMA_UNROLL
    for (int chain = 0; chain < kChains; ++chain) {
      hide(factor);
      Vector sum = step(sums[chain], factor);
      hide(sum);
      sums[chain] = sum;
    }
  }
}

void multiply_floats() {
  repeat(splat(1), [](Floats sum, Floats x) { return fma(x, x, sum); });
}

void multiply_bytes() {
  repeat(splat_int(0x01010101), [](Ints sum, Ints x) { return dot(sum, x, x); });
}

/// In several streams, which keep more of memory busy than one does.
void read(const std::byte* from, int64_t bytes) {
  constexpr int kStreams = 4;
  const int64_t part = bytes / kStreams;
  Ints seen[kStreams] = {};
  for (int64_t i = 0; i < part; i += sizeof(Ints)) {
    MELISMA_UNROLL
    for (int s = 0; s < kStreams; ++s) seen[s] |= load_as<Ints>(from + s * part + i);
  }
  Ints total = seen[0] | seen[1] | seen[2] | seen[3];
  hide(total);
}

}  // namespace

int64_t probe(Context& context, Probe kind, const Tensor& memory) {
  if (kind == Probe::reading) {
    constexpr int64_t kPiece = 1 << 18;
    const int64_t pieces = memory.count() * size_of(memory.dtype()) / kPiece;
    context.parallel_for(pieces, [&](int64_t piece, int /*thread*/) {
      read(data<std::byte>(memory) + piece * kPiece, kPiece);
    });
    return pieces * kPiece;
  }
  const bool is_floating = kind == Probe::f32_products;
  const int64_t tasks = kTasksPerThread * context.threads();
#if defined(MELISMA_ISA_AVX512_VNNI)
  if (!is_floating && context.uses_amx()) {
    context.parallel_for(tasks, [](int64_t /*task*/, int /*thread*/) { probe_amx(kRounds / 8); });
    return tasks * kRounds / 8 * kAmxProbeProducts;
  }
#endif
  context.parallel_for(tasks, [&](int64_t /*task*/, int /*thread*/) {
    is_floating ? multiply_floats() : multiply_bytes();
  });
  return tasks * kRounds * kChains * kLanes * (is_floating ? 1 : 4);
}

MELISMA_KERNELS_END
