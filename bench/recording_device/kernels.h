#pragma once

#include <string_view>

#include "timeline.h"

namespace melisma::recording {

struct RecordedKernel {
  const char* name;
  /// `arguments` are those of cuLaunchKernel.
  Launch (*bind)(const char* name, int groups, void** arguments);
};

/// Null if there is none.
const RecordedKernel* find_kernel(std::string_view name);

/// The longer of the two times.
inline double roofline(double operations, double rate, double bytes) {
  return std::max(operations / rate, bytes / kMemoryBytes);
}

}  // namespace melisma::recording
