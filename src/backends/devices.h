#pragma once

#include <functional>
#include <span>

#include "backends/speed.h"
#include "melisma/device.h"

namespace melisma {

/// A GPU programming interface. Its functions are empty in a build without it, and throw NoDriver
/// on a machine without its driver.
struct GpuApi {
  std::string_view name;
  std::function<std::vector<DeviceInfo>()> devices = {};
  std::function<std::shared_ptr<Backend>(int index)> open = {};
  /// How many of the first devices are real GPUs. Empty if all are.
  std::function<int()> count_gpus = {};
};

/// Device::open among `apis`, of which `auto` takes the earliest that `speed` finds faster than the
/// CPU.
Device open_device(
    std::span<const GpuApi> apis, std::string_view name, const DeviceOptions& options,
    const std::function<double(const Device&, ops::Precision)>& speed = measure_speed);

/// For finding out what is wrong with a device: one that is named skips the check at first use, and
/// keeps every fast path on.
Device open_unchecked(std::string_view name, const DeviceOptions& options = {});

}  // namespace melisma
