// Small calls of every kernel family, as Whisper issues them, for comparing a device with the CPU.
#pragma once

#include <span>
#include <string_view>

#include "backends/operands.h"

namespace melisma {

struct Exercise {
  std::string_view name;
  void (*issue)(Operands& make);
  /// The error allowed, as a share of the largest finite magnitude in each of the CPU's results.
  float tolerance;
  /// Whether any back end has a fast path for such calls.
  bool has_fast_paths = false;
};

std::span<const Exercise> exercises();

}  // namespace melisma
