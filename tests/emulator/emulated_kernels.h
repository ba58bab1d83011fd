// The CUDA module's source, compiled for the host.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "emulator/simt.h"

namespace melisma::simt {

struct BoundKernel {
  std::function<void()> body;  ///< What one thread runs.
  std::vector<const void*> sources = {};
  std::vector<void*> targets = {};
};

struct EmulatedKernel {
  std::string_view name;
  /// Copies cuLaunchKernel's arguments.
  BoundKernel (*bind)(void** arguments);
};

/// Null if there is none of that name.
const EmulatedKernel* find_kernel(std::string_view name);

/// Runs the groups one after another, in the same order as their threads. One call at a time.
void run_grid(int groups, int threads, Order order, const std::function<void()>& body);

}  // namespace melisma::simt
