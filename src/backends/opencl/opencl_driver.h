#pragma once

#include <memory>
#include <vector>

#include "backends/gpu/driver.h"

namespace melisma::opencl {

/// The devices of every platform, GPUs first. Throws if there is no ICD loader.
std::vector<DeviceInfo> devices();
int count_gpus();
/// `index` is a position in devices().
std::unique_ptr<gpu::Driver> make_driver(int index);

}  // namespace melisma::opencl
