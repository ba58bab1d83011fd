// The calls of libcuda. Device memory is the host's, and stays untouched but for small copies.
#include <cuda.h>
#include <malloc.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <random>
#include <thread>
#include <utility>

#include "kernels.h"

using namespace melisma::recording;

struct CUevent_st {
  bool sleeps;
  Clock::time_point time = {};
};

struct CUgraph_st {
  Graph launches;
};

struct CUgraphExec_st : CUgraph_st {};

namespace {

constexpr size_t kCapacity = size_t{79} << 30U;
/// A larger copy would be a DMA engine's work, and holds nothing that the host's course depends on.
constexpr size_t kLargestRealCopy = 128 << 10;

std::atomic<size_t> used_bytes = 0;

template <class Value>
CUresult answer(Value* to, std::type_identity_t<Value> value) {
  *to = value;
  return CUDA_SUCCESS;
}

template <class Object>
CUresult destroy(Object* object) {
  delete object;
  return CUDA_SUCCESS;
}

CUresult copy(const char* name, void* to, const void* from, size_t size) {
  spend(kLaunchCost);
  if (size <= kLargestRealCopy) std::memcpy(to, from, size);
  queue(Launch{name, [size] { return static_cast<double>(size) / kBusBytes; }});
  return CUDA_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-named-parameter,cppcoreguidelines-no-malloc)
CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int* version) { return answer(version, CUDA_VERSION); }
CUresult cuGetErrorString(CUresult, const char** text) { return answer(text, "refused"); }
CUresult cuDeviceGetCount(int* count) { return answer(count, 1); }
CUresult cuDeviceGet(CUdevice* device, int) { return answer(device, 0); }
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) { return answer(bytes, kCapacity); }
CUresult cuDevicePrimaryCtxRetain(CUcontext*, CUdevice) { return CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxRelease(CUdevice) { return CUDA_SUCCESS; }
CUresult cuCtxPushCurrent(CUcontext) { return CUDA_SUCCESS; }
CUresult cuCtxPopCurrent(CUcontext*) { return CUDA_SUCCESS; }
CUresult cuModuleLoadData(CUmodule*, const void*) { return CUDA_SUCCESS; }
CUresult cuModuleUnload(CUmodule) { return CUDA_SUCCESS; }

CUresult cuDeviceGetName(char* name, int length, CUdevice) {
  std::snprintf(name, length, "a model of an H100, which computes nothing");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) return answer(value, 9);
  return answer(value, attribute == CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED ? 1 : 0);
}

// ---- Memory ----

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  *total = kCapacity;
  return answer(free, kCapacity - used_bytes);
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  spend(kCallCost);
  if (used_bytes + size > kCapacity) return CUDA_ERROR_OUT_OF_MEMORY;
  void* bytes = std::malloc(size);
  if (bytes == nullptr) return CUDA_ERROR_OUT_OF_MEMORY;
  std::memset(bytes, 0, std::min(size, kLargestRealCopy));
  used_bytes += malloc_usable_size(bytes);
  return answer(address, std::bit_cast<CUdeviceptr>(bytes));
}

CUresult cuMemFree(CUdeviceptr address) {
  spend(kCallCost);
  used_bytes -= malloc_usable_size(std::bit_cast<void*>(address));
  std::free(std::bit_cast<void*>(address));
  return CUDA_SUCCESS;
}

/// Full of noise, which large downloads then seem to bring. Zeros would make the host's work easy.
CUresult cuMemAllocHost(void** bytes, size_t size) {
  auto* values = new float[size / sizeof(float)];
  std::minstd_rand random;  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  std::generate_n(values, size / sizeof(float), [&] { return 0x1p-31F * random(); });
  return answer(bytes, values);
}

CUresult cuMemFreeHost(void* bytes) {
  delete[] static_cast<float*>(bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps*) {
  return answer(pool, std::bit_cast<CUmemoryPool>(&used_bytes));
}

CUresult cuMemPoolDestroy(CUmemoryPool) { return CUDA_SUCCESS; }
CUresult cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute, void*) { return CUDA_SUCCESS; }
CUresult cuMemPoolGetAttribute(CUmemoryPool, CUmemPool_attribute, void*) { return CUDA_SUCCESS; }
CUresult cuMemPoolTrimTo(CUmemoryPool, size_t) { return CUDA_SUCCESS; }
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream) { return cuMemFree(address); }

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t size, CUmemoryPool, CUstream) {
  return cuMemAlloc(address, size);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t size, CUstream) {
  return copy("upload", std::bit_cast<void*>(to), from, size);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size, CUstream) {
  return copy("download", to, std::bit_cast<void*>(from), size);
}

// ---- Launches, and waiting for them ----

CUresult cuStreamCreate(CUstream* stream, unsigned) { return answer(stream, new CUstream_st); }
CUresult cuStreamDestroy(CUstream stream) { return destroy(stream); }

CUresult cuStreamSynchronize(CUstream) {
  spin_until(queue_end());
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return answer(event, new CUevent_st{(flags & CU_EVENT_BLOCKING_SYNC) != 0});
}

CUresult cuEventDestroy(CUevent event) { return destroy(event); }

CUresult cuEventRecord(CUevent event, CUstream) {
  spend(kCallCost);
  return answer(&event->time, queue_end());
}

CUresult cuEventSynchronize(CUevent event) {
  event->sleeps ? std::this_thread::sleep_until(event->time) : spin_until(event->time);
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule, const char* name) {
  *function = std::bit_cast<CUfunction>(find_kernel(name));
  return *function != nullptr ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuLaunchKernel(CUfunction function, unsigned groups, unsigned, unsigned, unsigned,
                        unsigned, unsigned, unsigned, CUstream stream, void** arguments, void**) {
  spend(kLaunchCost);
  const auto* kernel = std::bit_cast<const RecordedKernel*>(function);
  stream->submit(kernel->bind(kernel->name, static_cast<int>(groups), arguments));
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
  // Only the scheduler's thread captures. With priority, it is as if that had a core of its own.
  const sched_param priority{1};
  if (std::getenv("MELISMA_RECORDING_PRIORITY") != nullptr &&
      sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &priority) != 0) {
    std::perror("the recording device cannot give priority");
    std::abort();
  }
  return answer(&stream->capture, new Graph);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  const std::unique_ptr<Graph> launches(std::exchange(stream->capture, nullptr));
  return answer(graph, new CUgraph_st{std::move(*launches)});
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* ready, CUgraph graph, unsigned long long) {
  spend(kGraphNodeCost * static_cast<double>(graph->launches.size()));
  return answer(ready, new CUgraphExec_st{*graph});
}

CUresult cuGraphDestroy(CUgraph graph) { return destroy(graph); }
CUresult cuGraphExecDestroy(CUgraphExec ready) { return destroy(ready); }

CUresult cuGraphLaunch(CUgraphExec ready, CUstream) {
  spend(kGraphLaunchCost);
  queue(ready->launches);
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-named-parameter,cppcoreguidelines-no-malloc)
