#include "backends/cpu/isa.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <algorithm>
#include <array>
#include <cstdlib>

#include "backends/cpu/system.h"
#include "core/fail.h"

namespace melisma::cpu {

// Each is defined by one compilation of kernels/dispatch.cpp and kernels/probe.cpp.
#define MELISMA_DECLARE_ISA(isa)                 \
  namespace isa {                                \
  void dispatch(Context&, const calls::Call&);   \
  int64_t probe(Context&, Probe, const Tensor&); \
  }
MELISMA_DECLARE_ISA(baseline)
MELISMA_DECLARE_ISA(avx2)
MELISMA_DECLARE_ISA(avx_vnni)
MELISMA_DECLARE_ISA(avx512_vnni)
MELISMA_DECLARE_ISA(neon_dot)
#undef MELISMA_DECLARE_ISA

namespace {

#if defined(__x86_64__)
// Not every compiler's __builtin_cpu_supports knows F16C and AVX-VNNI.
[[maybe_unused]] bool has_avx2() {
  unsigned a = 0, b = 0, c = 0, d = 0;
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __get_cpuid(1, &a, &b, &c, &d) != 0 && (c & bit_F16C) != 0;
}

[[maybe_unused]] bool has_avx_vnni() {
  unsigned a = 0, b = 0, c = 0, d = 0;
  return has_avx2() && __get_cpuid_count(7, 1, &a, &b, &c, &d) != 0 && (a & bit_AVXVNNI) != 0;
}

[[maybe_unused]] bool has_avx512_vnni() {
  return has_avx2() && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vnni");
}

[[maybe_unused]] bool has_amx() {
  constexpr unsigned kTilesAndInt8 = 3U << 24U;
  unsigned a = 0, b = 0, c = 0, d = 0;
  return has_avx512_vnni() && __get_cpuid_count(7, 0, &a, &b, &c, &d) != 0 &&
         (d & kTilesAndInt8) == kTilesAndInt8 && ask_for_amx();
}
#endif

std::vector<Isa> detect() {
  std::vector<Isa> isas;
#ifdef MELISMA_HAS_BASELINE
  isas.push_back({"baseline", baseline::dispatch, baseline::probe});
#endif
#ifdef MELISMA_HAS_AVX2
  if (has_avx2()) isas.push_back({"avx2", avx2::dispatch, avx2::probe});
#endif
#ifdef MELISMA_HAS_AVX_VNNI
  if (has_avx_vnni()) isas.push_back({"avx-vnni", avx_vnni::dispatch, avx_vnni::probe});
#endif
#ifdef MELISMA_HAS_AVX512_VNNI
  if (has_avx512_vnni()) isas.push_back({"avx512-vnni", avx512_vnni::dispatch, avx512_vnni::probe});
  if (has_amx()) isas.push_back({"amx", avx512_vnni::dispatch, avx512_vnni::probe, true});
#endif
#ifdef MELISMA_HAS_NEON_DOT
  if (has_arm_dot_product()) isas.push_back({"neon-dot", neon_dot::dispatch, neon_dot::probe});
#endif
  return isas;
}

ptrdiff_t rank_of(std::string_view name) {
  constexpr std::array<std::string_view, 6> kNames = {"baseline",    "avx2", "avx-vnni",
                                                      "avx512-vnni", "amx",  "neon-dot"};
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) {
    fail(ErrorKind::invalid_argument,
         "MELISMA_CPU_ISA: expected baseline, avx2, avx-vnni, avx512-vnni, amx or neon-dot, got "
         "'{}'",
         name);
  }
  return found - kNames.begin();
}

}  // namespace

const std::vector<Isa>& usable_isas() {
  // Never destroyed: a process may exit while another of its threads runs an operator.
  static const auto& kUsable = *new std::vector<Isa>(detect());
  return kUsable;
}

const Isa& choose_isa(std::string_view cap) {
  const char* variable = std::getenv("MELISMA_CPU_ISA");
  if (cap.empty() && variable != nullptr) cap = variable;
  const Isa* best = nullptr;
  for (const Isa& isa : usable_isas()) {
    if (cap.empty() || rank_of(isa.name) <= rank_of(cap)) best = &isa;
  }
  if (best == nullptr) fail(ErrorKind::device, "cpu: this build has no kernels that may be used");
  return *best;
}

}  // namespace melisma::cpu
