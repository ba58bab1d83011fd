// The instruction sets that the kernels are compiled for, and the choice among them.
#pragma once

#include <string_view>
#include <vector>

#include "core/backend.h"

namespace melisma::cpu {

class Context;

struct Isa {
  std::string_view name;
  void (*run)(Context&, const calls::Call&);
  int64_t (*probe)(Context&, Probe, const Tensor&);
  /// It is the one before it, with the larger int8 products on the matrix unit.
  bool uses_amx = false;
};

/// Those that were compiled and that this processor has, from the slowest to the fastest.
const std::vector<Isa>& usable_isas();

/// The fastest usable one that is no faster than `cap`; see DeviceOptions::cpu_isa.
const Isa& choose_isa(std::string_view cap);

}  // namespace melisma::cpu
