#pragma once

#include <memory>
#include <vector>

#include "backends/gpu/driver.h"

namespace melisma::metal {

/// In the system's order.
std::vector<DeviceInfo> devices();
/// `index` is a position in devices().
std::unique_ptr<gpu::Driver> make_driver(int index);

}  // namespace melisma::metal
