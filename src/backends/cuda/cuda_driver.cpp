#include "backends/cuda/cuda_driver.h"

#include <cuda.h>

#include <array>
#include <map>

#include "backends/gpu/shared_library.h"
#include "core/fail.h"

/// kernels.cu as a fat binary; the build defines it.
extern "C" const unsigned long long melisma_cuda_kernels[];

namespace melisma::cuda {
namespace {

struct Api {
  gpu::SharedLibrary library{"cuda", "libcuda.so.1"};
  MELISMA_IMPORT(cuInit);
  MELISMA_IMPORT(cuGetErrorString);
  MELISMA_IMPORT(cuDeviceGetCount);
  MELISMA_IMPORT(cuDeviceGet);
  MELISMA_IMPORT(cuDeviceGetName);
  MELISMA_IMPORT(cuDeviceTotalMem);
  MELISMA_IMPORT(cuDevicePrimaryCtxRetain);
  MELISMA_IMPORT(cuDevicePrimaryCtxRelease);
  MELISMA_IMPORT(cuCtxPushCurrent);
  MELISMA_IMPORT(cuCtxPopCurrent);
  MELISMA_IMPORT(cuStreamCreate);
  MELISMA_IMPORT(cuStreamDestroy);
  MELISMA_IMPORT(cuStreamSynchronize);
  MELISMA_IMPORT(cuMemAlloc);
  MELISMA_IMPORT(cuMemFree);
  MELISMA_IMPORT(cuMemcpyHtoDAsync);
  MELISMA_IMPORT(cuMemcpyDtoHAsync);
  MELISMA_IMPORT(cuModuleLoadData);
  MELISMA_IMPORT(cuModuleUnload);
  MELISMA_IMPORT(cuModuleGetFunction);
  MELISMA_IMPORT(cuLaunchKernel);
};

const Api& api() {
  static const Api loaded;
  return loaded;
}

void check(CUresult status, std::string_view action, std::string_view object = {}) {
  if (status == CUDA_SUCCESS) return;
  const char* cause = nullptr;
  api().cuGetErrorString(status, &cause);
  fail(ErrorKind::device, "cuda: cannot {}{}: {}", action, object,
       cause != nullptr ? cause : "unknown error");
}

CUdevice device_at(int index) {
  CUdevice device = 0;
  check(api().cuDeviceGet(&device, index), "find the device");
  return device;
}

int64_t memory_of(CUdevice device) {
  size_t bytes = 0;
  check(api().cuDeviceTotalMem(&bytes, device), "query the device");
  return static_cast<int64_t>(bytes);
}

DeviceInfo info_of(int index) {
  std::array<char, 256> name{};
  check(api().cuDeviceGetName(name.data(), name.size() - 1, device_at(index)), "query the device");
  return {fmt::format("cuda:{}", index),
          fmt::format("{}, {} MiB", name.data(), memory_of(device_at(index)) >> 20)};
}

/// The device's primary context, which other CUDA libraries in the process share.
class Context {
 public:
  explicit Context(CUdevice device) : device_(device) {
    check(api().cuDevicePrimaryCtxRetain(&context_, device), "open the device");
  }
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() { api().cuDevicePrimaryCtxRelease(device_); }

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

 private:
  CUdevice device_;
  CUcontext context_ = nullptr;
};

struct CudaMemory final : gpu::Memory {
  CudaMemory(const Context& context, CUstream stream, size_t size)
      : context(context), stream(stream) {
    check(context.call(api().cuMemAlloc, &address, size), "allocate ",
          fmt::format("{} bytes", size));
  }
  ~CudaMemory() override {
    context.call(api().cuStreamSynchronize, stream);  // Queued kernels may still use it.
    context.call(api().cuMemFree, address);
  }

  const Context& context;
  CUstream stream;
  CUdeviceptr address = 0;
};

CUdeviceptr& address_of(gpu::Memory& memory) { return static_cast<CudaMemory&>(memory).address; }

class CudaDriver final : public gpu::Driver {
 public:
  explicit CudaDriver(int index) : index_(index), context_(device_at(index)) {
    check(context_.call(api().cuModuleLoadData, &module_, melisma_cuda_kernels),
          "load the kernels, which need compute capability 8.0 or later");
    const CUresult status = context_.call(api().cuStreamCreate, &stream_, CU_STREAM_NON_BLOCKING);
    if (status != CUDA_SUCCESS) context_.call(api().cuModuleUnload, module_);
    check(status, "create a stream");
  }

  ~CudaDriver() override {
    context_.call(api().cuStreamSynchronize, stream_);
    context_.call(api().cuStreamDestroy, stream_);
    context_.call(api().cuModuleUnload, module_);
  }

  DeviceInfo info() const override { return info_of(index_); }
  int64_t free_bytes() const override { return memory_of(device_at(index_)); }

  std::unique_ptr<gpu::Memory> allocate(size_t size) override {
    return std::make_unique<CudaMemory>(context_, stream_, size);
  }

  void write(std::span<const std::byte> from, gpu::Memory& to, size_t offset) override {
    check(context_.call(api().cuMemcpyHtoDAsync, address_of(to) + offset, from.data(), from.size(),
                        stream_),
          "upload");
    synchronize();
  }

  void read(gpu::Memory& from, size_t offset, std::span<std::byte> to) override {
    check(context_.call(api().cuMemcpyDtoHAsync, to.data(), address_of(from) + offset, to.size(),
                        stream_),
          "download");
    synchronize();
  }

  void launch(const gpu::Launch& launch) override {
    const char* name = launch.kernel.name;
    CUfunction& function = functions_[name];
    if (function == nullptr) {
      check(context_.call(api().cuModuleGetFunction, &function, module_, name), "find ", name);
    }
    arguments_.clear();
    for (gpu::Memory* memory : launch.buffers) arguments_.push_back(&address_of(*memory));
    arguments_.push_back(const_cast<std::byte*>(launch.params.data()));
    check(context_.call(api().cuLaunchKernel, function, launch.groups, 1, 1, gpu::kGroupSize, 1, 1,
                        0, stream_, arguments_.data(), nullptr),
          "launch ", name);
  }

  void synchronize() override {
    check(context_.call(api().cuStreamSynchronize, stream_), "finish the queued work");
  }

 private:
  int index_;
  Context context_;
  CUmodule module_ = nullptr;
  CUstream stream_ = nullptr;
  std::map<std::string_view, CUfunction> functions_;
  std::vector<void*> arguments_;
};

}  // namespace

std::vector<DeviceInfo> devices() {
  check(api().cuInit(0), "start the driver");
  int count = 0;
  check(api().cuDeviceGetCount(&count), "count the devices");
  std::vector<DeviceInfo> infos(count);
  for (int index = 0; index < count; ++index) infos[index] = info_of(index);
  return infos;
}

std::unique_ptr<gpu::Driver> make_driver(int index) { return std::make_unique<CudaDriver>(index); }

}  // namespace melisma::cuda
