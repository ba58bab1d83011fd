// What a device can do at best, measured. The CPU runs loops that do nothing else, in the
// instruction set that it was opened with. For another device these are the best rates that its own
// operators reach, which may be well under what its hardware could.
#pragma once

#include <cstdint>
#include <string>

#include "melisma/ops.h"

namespace melisma::bench {

/// Enough that caches hold little of it.
inline constexpr int64_t kUncachedBytes = int64_t{256} << 20;

/// Rates per second, with all of the device's threads. 0 where the device lacks the operator.
struct Ceilings {
  double copy_bytes = 0;  ///< Read plus written, in main memory.
  double read_bytes = 0;
  double f32_operations = 0;  ///< A multiply-add is two.
  double int8_operations = 0;
};

/// Takes about a second.
Ceilings measure_ceilings(const Device& device);

/// Operations a second in a square linear layer, of a size that takes the device some time.
double linear_rate(const Device& device, ops::Precision precision);

/// Bytes a second for a working set of `bytes`, which caches may hold.
double copy_bandwidth(const Device& device, int64_t bytes);
double read_bandwidth(const Device& device, int64_t bytes);

/// One line.
std::string to_string(const Ceilings& ceilings);

}  // namespace melisma::bench
