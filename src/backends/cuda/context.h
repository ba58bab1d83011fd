// The driver's library, and a device's context in it.
#pragma once

#include <cuda.h>

#include <functional>
#include <memory>
#include <string_view>

#include "backends/gpu/shared_library.h"

namespace melisma::cuda {

struct Api {
  gpu::SharedLibrary library{"cuda", "libcuda.so.1"};
  MELISMA_IMPORT(cuInit);
  MELISMA_IMPORT(cuDriverGetVersion);
  MELISMA_IMPORT(cuGetErrorString);
  MELISMA_IMPORT(cuDeviceGetCount);
  MELISMA_IMPORT(cuDeviceGet);
  MELISMA_IMPORT(cuDeviceGetName);
  MELISMA_IMPORT(cuDeviceGetAttribute);
  MELISMA_IMPORT(cuDeviceTotalMem);
  MELISMA_IMPORT(cuDevicePrimaryCtxRetain);
  MELISMA_IMPORT(cuDevicePrimaryCtxRelease);
  MELISMA_IMPORT(cuCtxPushCurrent);
  MELISMA_IMPORT(cuCtxPopCurrent);
  MELISMA_IMPORT(cuStreamCreate);
  MELISMA_IMPORT(cuStreamDestroy);
  MELISMA_IMPORT(cuStreamSynchronize);
  MELISMA_IMPORT(cuStreamBeginCapture);
  MELISMA_IMPORT(cuStreamEndCapture);
  MELISMA_IMPORT(cuGraphInstantiateWithFlags);
  MELISMA_IMPORT(cuGraphDestroy);
  MELISMA_IMPORT(cuGraphLaunch);
  MELISMA_IMPORT(cuGraphExecDestroy);
  MELISMA_IMPORT(cuEventCreate);
  MELISMA_IMPORT(cuEventDestroy);
  MELISMA_IMPORT(cuEventRecord);
  MELISMA_IMPORT(cuEventSynchronize);
  MELISMA_IMPORT(cuMemGetInfo);
  MELISMA_IMPORT(cuMemAlloc);
  MELISMA_IMPORT(cuMemFree);
  MELISMA_IMPORT(cuMemAllocHost);
  MELISMA_IMPORT(cuMemFreeHost);
  MELISMA_IMPORT(cuMemPoolCreate);
  MELISMA_IMPORT(cuMemPoolDestroy);
  MELISMA_IMPORT(cuMemPoolSetAttribute);
  MELISMA_IMPORT(cuMemPoolGetAttribute);
  MELISMA_IMPORT(cuMemPoolTrimTo);
  MELISMA_IMPORT(cuMemAllocFromPoolAsync);
  MELISMA_IMPORT(cuMemFreeAsync);
  MELISMA_IMPORT(cuMemcpyHtoDAsync);
  MELISMA_IMPORT(cuMemcpyDtoHAsync);
  MELISMA_IMPORT(cuModuleLoadData);
  MELISMA_IMPORT(cuModuleUnload);
  MELISMA_IMPORT(cuModuleGetFunction);
  MELISMA_IMPORT(cuLaunchKernel);
};

/// Throws if there is no driver.
const Api& api();

/// Throws Error, or OutOfMemory, unless the status is success.
void check(CUresult status, std::string_view action, std::string_view object = {});

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, std::function<void(Handle)>>;

/// The device's primary context, which other CUDA libraries in the process share. Releasing never
/// reports a failure: at exit the driver may have shut down first, and taken everything with it.
class Context {
 public:
  explicit Context(CUdevice device);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  CUdevice device() const { return device_; }

  /// Calls a driver function in this context, leaving the thread's own context as it was.
  template <class Function, class... Args>
  CUresult call(Function function, Args... args) const {
    if (const CUresult status = api().cuCtxPushCurrent(context_); status != CUDA_SUCCESS) {
      return status;
    }
    const CUresult status = function(args...);
    CUcontext popped = nullptr;
    api().cuCtxPopCurrent(&popped);
    return status;
  }

  /// Calls a function that returns a new object through its first argument.
  template <class Handle, class Create, class... Args>
  Owned<Handle> create(std::string_view action, CUresult (*release)(Handle), Create function,
                       Args... args) const {
    Handle handle = nullptr;
    check(call(function, &handle, args...), action);
    return Owned<Handle>(handle, [this, release](Handle old) { call(release, old); });
  }

 private:
  CUdevice device_;
  CUcontext context_ = nullptr;
};

}  // namespace melisma::cuda
