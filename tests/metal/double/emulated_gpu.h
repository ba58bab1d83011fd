// Compiles Metal source for the host, and runs its kernels on the SIMT emulator.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace melisma::metal_double {

/// A kernel, as language/compile.py describes it.
struct Entry {
  void (*run)(void** buffers, unsigned group, unsigned lane);
  std::byte* group_memory;
  std::byte* end_of_group_memory;
  size_t buffers;  // The last two are structs, and the very last is of `struct_bytes`.
  size_t struct_bytes;
};

struct Program {
  void* handle = nullptr;  // Null if the source was refused.
  std::string messages;

  /// Null if there is none of that name.
  const Entry* find(const std::string& kernel) const;
};

Program compile(std::string_view source, bool has_simd_groups);

/// Throws std::logic_error if threads that must act together do not. One call at a time.
void dispatch(const Entry& kernel, void** buffers, int groups, int threads);

}  // namespace melisma::metal_double
