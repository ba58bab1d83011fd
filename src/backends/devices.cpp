// The one place that knows every back end.
#include "backends/devices.h"

#include <algorithm>
#include <charconv>
#include <cstdio>

#include "backends/cpu/cpu_backend.h"
#include "backends/cuda/cuda_driver.h"
#include "backends/first_use.h"
#include "backends/gpu/gpu_backend.h"
#include "backends/metal/metal_driver.h"
#include "backends/opencl/opencl_driver.h"
#include "core/fail.h"

namespace melisma {
namespace {

std::vector<GpuApi> gpu_apis() {
  return {
#ifdef MELISMA_HAS_CUDA
      {"cuda", cuda::devices, [](int i) { return gpu::make_backend(cuda::make_driver(i)); }},
#else
      {"cuda"},
#endif
#ifdef MELISMA_HAS_METAL
      {"metal", metal::devices, [](int i) { return gpu::make_backend(metal::make_driver(i)); }},
#else
      {"metal"},
#endif
#ifdef MELISMA_HAS_OPENCL
      {"opencl", opencl::devices, [](int i) { return gpu::make_backend(opencl::make_driver(i)); },
       opencl::count_gpus},
#else
      {"opencl"},
#endif
  };
}

/// The N of `name:N`, or 0 for a bare name. Negative if it is not a number from 0.
int index_in(std::string_view name) {
  const size_t colon = name.find(':');
  if (colon == std::string_view::npos) return 0;
  int index = -1;
  const char* end = name.data() + name.size();
  return std::from_chars(name.data() + colon + 1, end, index).ptr == end ? index : -1;
}

/// A driver that is absent or cannot start has no devices. `warn` hears why of one that is there.
template <class Result>
Result unless_absent(const std::function<Result()>& query, const WarningHandler& warn = {}) {
  try {
    return query ? query() : Result();
  } catch (const NoDriver&) {
    return {};
  } catch (const Error& error) {
    if (warn) warn(error.what());
    return {};
  }
}

Device open_named(std::span<const GpuApi> apis, std::string_view name,
                  const DeviceOptions& options) {
  if (name == "cpu") return Device(cpu::make_backend(options));

  const auto api = std::ranges::find(apis, name.substr(0, name.find(':')), &GpuApi::name);
  const int index = index_in(name);
  if (api == apis.end() || index < 0) {
    std::string known = "auto, cpu";
    for (const GpuApi& other : apis) known += fmt::format(", {}[:N]", other.name);
    fail(ErrorKind::invalid_argument, "unknown device '{}': expected one of {}", name, known);
  }
  if (!api->open) fail(ErrorKind::device, "{}: not in this build", api->name);
  const int64_t count = std::ssize(api->devices());
  if (index >= count) {
    fail(ErrorKind::device, "{}: no such device; {} found {}", name, api->name, count);
  }
  return Device(api->open(index));
}

}  // namespace

Device open_device(std::span<const GpuApi> apis, std::string_view name,
                   const DeviceOptions& options,
                   const std::function<double(const Device&, ops::Precision)>& speed) {
  const WarningHandler warn = [&](const std::string& message) {
    options.on_warning ? options.on_warning(message)
                       : fmt::print(stderr, "melisma: warning: {}\n", message);
  };
  const auto checked = [&](Device device) {
    if (!device.backend().traits().is_host) check_first_use(device, warn);
    if (const std::string handicap = device.backend().handicap(); !handicap.empty())
      warn(fmt::format("{}: {}", device.info().name, handicap));
    return device;
  };
  if (name != "auto") return checked(open_named(apis, name, options));

  // First, so that options which the CPU refuses are refused on every machine.
  Device cpu = open_named(apis, "cpu", options);
  for (const GpuApi& api : apis) {
    const int64_t gpus = api.count_gpus ? unless_absent(api.count_gpus, warn)
                                        : std::ssize(unless_absent(api.devices, warn));
    for (int index = 0; index < gpus; ++index) {
      try {
        Device gpu = checked(Device(api.open(index)));
        // int8 rounds more, so it must be clearly the faster.
        constexpr double kClearLead = 1.25;
        const double in_f16 = speed(gpu, ops::Precision::f16);
        const double in_int8 = speed(gpu, ops::Precision::int8);
        const bool takes_int8 = in_int8 > kClearLead * in_f16;
        if (takes_int8) gpu.backend().prefer(ops::Precision::int8);
        if ((takes_int8 ? in_int8 : in_f16) > speed(cpu, ops::Precision::int8)) return gpu;
      } catch (const Error& error) {
        warn(fmt::format("passing over {}:{}: {}", api.name, index, error.what()));
      }
    }
  }
  return cpu;
}

Device open_unchecked(std::string_view name, const DeviceOptions& options) {
  return name == "auto" ? Device::open(name, options) : open_named(gpu_apis(), name, options);
}

Device Device::open(std::string_view name, const DeviceOptions& options) {
  return open_device(gpu_apis(), name, options);
}

std::vector<DeviceInfo> Device::available() {
  std::vector<DeviceInfo> all = {open("cpu").info()};
  for (const GpuApi& api : gpu_apis()) {
    const std::vector<DeviceInfo> found = unless_absent(api.devices);
    all.insert(all.end(), found.begin(), found.end());
  }
  return all;
}

}  // namespace melisma
