#pragma once

#include <vector>

#include "backends/gpu/driver.h"

namespace melisma::metal {

/// Products and attention at f16 precision on the 8 x 8 matrix operations of SIMD groups.
std::vector<gpu::FastPath> simdgroup_paths();

}  // namespace melisma::metal
