// The driver's devices, contexts, modules and launches.
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "emulator/emulated_kernels.h"
#include "emulator/machine.h"

struct CUctx_st {};
struct CUmod_st {};

namespace {

using namespace melisma::simt;

constexpr uint32_t kFatBinaryMagic = 0xBA55ED50;

CUcontext primary_context() {
  static CUctx_st context;
  return &context;
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

int number(const char* name, int usual) {
  return variable(name).empty() ? usual : std::stoi(variable(name));
}

/// Calls `action` with the machine, locked, between the driver's start and its shutdown.
template <class Action>
CUresult while_running(Action action) {
  Machine& state = machine();
  const std::lock_guard lock(state.mutex);
  if (!state.is_started) return CUDA_ERROR_NOT_INITIALIZED;
  if (state.has_shut_down) {
    state.was_called_late = true;
    return CUDA_ERROR_DEINITIALIZED;
  }
  action(state);
  return CUDA_SUCCESS;
}

}  // namespace

/// Every call reads the variables again, so a test may change them before it opens a device.
CUresult cuInit(unsigned /*flags*/) {
  if (const int status = number("MELISMA_EMULATOR_START_ERROR", 0))
    return static_cast<CUresult>(status);
  Machine& state = machine();
  const std::lock_guard lock(state.mutex);
  state.order = variable("MELISMA_EMULATOR_ORDER") == "reverse" ? Order::reverse : Order::forward;
  state.fault = variable("MELISMA_EMULATOR_FAULT");
  state.has_pools = variable("MELISMA_EMULATOR_POOLS") != "0";
  const std::string capacity = variable("MELISMA_EMULATOR_MEMORY");
  state.capacity = capacity.empty() ? Machine::kUsualCapacity : std::stoull(capacity);
  if (!state.is_started) std::atexit([] { machine().has_shut_down = true; });
  state.is_started = true;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  *version = number("MELISMA_EMULATOR_DRIVER", CUDA_VERSION);
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char** text) {
  *text = error == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "refused by the emulator";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  return while_running([&](Machine&) { *count = 1; });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return ordinal == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char* name, int length, CUdevice /*device*/) {
  return while_running([&](Machine& state) {
    std::snprintf(name, length, "SIMT emulator in %s order",
                  state.order == Order::forward ? "forward" : "reverse");
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice /*device*/) {
  const int capability = number("MELISMA_EMULATOR_CAPABILITY", 90);
  if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ||
      attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) {
    *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? capability / 10
                                                                       : capability % 10;
    return CUDA_SUCCESS;
  }
  if (attribute != CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) return CUDA_ERROR_INVALID_VALUE;
  return while_running([&](Machine& state) { *value = state.has_pools ? 1 : 0; });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice /*device*/) {
  return while_running([&](Machine& state) { *bytes = state.capacity; });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice /*device*/) {
  *context = primary_context();
  return while_running([](Machine& state) { ++state.handles; });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice /*device*/) {
  return while_running([](Machine& state) { --state.handles; });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  if (context != primary_context()) return CUDA_ERROR_INVALID_CONTEXT;
  return while_running([](Machine&) { ++contexts_pushed(); });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  if (contexts_pushed() == 0) return CUDA_ERROR_INVALID_CONTEXT;
  --contexts_pushed();
  *context = primary_context();
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  if (std::memcmp(image, &kFatBinaryMagic, sizeof kFatBinaryMagic) != 0) {
    return CUDA_ERROR_INVALID_IMAGE;
  }
  if (const int status = number("MELISMA_EMULATOR_LOAD_ERROR", 0))
    return static_cast<CUresult>(status);
  return in_context([&](Machine& state) { return create(state, module); });
}

CUresult cuModuleUnload(CUmodule module) { return destroy(module); }

CUresult cuModuleGetFunction(CUfunction* function, CUmodule /*module*/, const char* name) {
  return in_context([&](Machine&) {
    *function = std::bit_cast<CUfunction>(find_kernel(name));
    return *function != nullptr ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned groups, unsigned groups_y, unsigned groups_z,
                        unsigned threads, unsigned threads_y, unsigned threads_z,
                        unsigned shared_bytes, CUstream stream, void** arguments, void** extra) {
  if (groups == 0 || groups_y * groups_z * threads_y * threads_z != 1 || shared_bytes != 0 ||
      extra != nullptr) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  const auto* kernel = std::bit_cast<const EmulatedKernel*>(function);
  BoundKernel bound = kernel->bind(arguments);
  return in_context([&](Machine& state) {
    const auto run = [=, order = state.order, body = std::move(bound.body)] {
      run_grid(groups, threads, order, body);
    };
    const std::string name(kernel->name);
    return state.submit(stream, {name, run, bound.sources, bound.targets}, "launch " + name);
  });
}
