// What a test can set and see of the Metal double.
#pragma once

#include <string>
#include <vector>

namespace melisma::metal_double {

struct Machine {
  int devices = 1;
  /// Off with MELISMA_METAL_DOUBLE=virtual, as in a virtual machine.
  bool has_simd_groups = true;
  size_t working_set_bytes = size_t{4} << 30U;
  size_t most_threads = 1024;
  /// Added to every program before it is compiled.
  std::string added_source = {};
  /// Unless empty, every command buffer fails with it.
  std::string fault = {};

  size_t allocated_bytes = 0;
  /// The dispatches in each command buffer that was committed.
  std::vector<int> commits = {};
  int waits = 0;
};

Machine& machine();

}  // namespace melisma::metal_double
