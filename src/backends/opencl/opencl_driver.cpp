#include "backends/opencl/opencl_driver.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>

#include "backends/cpu/system.h"
#include "backends/gpu/shared_library.h"
#include "core/backend.h"
#include "core/fail.h"

namespace melisma::opencl {
namespace {

struct Api {
  gpu::SharedLibrary library{"opencl", "libOpenCL.so.1"};
  MELISMA_IMPORT(clGetPlatformIDs);
  MELISMA_IMPORT(clGetDeviceIDs);
  MELISMA_IMPORT(clGetDeviceInfo);
  MELISMA_IMPORT(clCreateContext);
  MELISMA_IMPORT(clReleaseContext);
  MELISMA_IMPORT(clCreateCommandQueue);
  MELISMA_IMPORT(clReleaseCommandQueue);
  MELISMA_IMPORT(clCreateBuffer);
  MELISMA_IMPORT(clReleaseMemObject);
  MELISMA_IMPORT(clEnqueueWriteBuffer);
  MELISMA_IMPORT(clEnqueueReadBuffer);
  MELISMA_IMPORT(clCreateProgramWithSource);
  MELISMA_IMPORT(clBuildProgram);
  MELISMA_IMPORT(clGetProgramBuildInfo);
  MELISMA_IMPORT(clReleaseProgram);
  MELISMA_IMPORT(clCreateKernel);
  MELISMA_IMPORT(clReleaseKernel);
  MELISMA_IMPORT(clSetKernelArg);
  MELISMA_IMPORT(clEnqueueNDRangeKernel);
  MELISMA_IMPORT(clFinish);
};

const Api& api() {
  static const Api loaded;
  return loaded;
}

void check(cl_int status, std::string_view action, std::string_view object = {}) {
  if (status == CL_SUCCESS) return;
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY ||
      status == CL_INVALID_BUFFER_SIZE) {
    throw OutOfMemory(
        fmt::format("opencl: cannot {}{}: out of memory, error {}", action, object, status));
  }
  fail(ErrorKind::device, "opencl: cannot {}{}: error {}", action, object, status);
}

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cl_int (*)(Handle)>;

/// Calls a function that returns a new object and reports through its last argument.
template <class Handle, class Create, class... Args>
Owned<Handle> create(std::string_view what, cl_int (*release)(Handle), Create function,
                     Args... args) {
  cl_int status = CL_SUCCESS;
  Owned<Handle> object(function(args..., &status), release);
  check(status, "create ", what);
  return object;
}

/// Calls a function that ends in (size, value, size needed) for its text.
template <class Query, class... Args>
std::string text_of(Query query, Args... args) {
  size_t size = 0;
  check(query(args..., 0, nullptr, &size), "query a device");
  std::vector<char> text(size + 1);
  check(query(args..., size, text.data(), nullptr), "query a device");
  return text.data();
}

template <class T>
T property(cl_device_id device, cl_device_info name) {
  T value{};
  check(api().clGetDeviceInfo(device, name, sizeof value, &value, nullptr), "query a device");
  return value;
}

/// Calls a function that ends in (capacity, items, count). Having none is reported as an error.
template <class Item, class Query, class... Args>
std::vector<Item> list_of(Query query, Args... args) {
  cl_uint count = 0;
  if (query(args..., 0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<Item> items(count);
  check(query(args..., count, items.data(), nullptr), "list devices");
  return items;
}

/// A simulator claims to be every kind of device.
bool is_gpu(cl_device_id device) {
  const auto type = property<cl_device_type>(device, CL_DEVICE_TYPE);
  return (type & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_CPU)) == CL_DEVICE_TYPE_GPU;
}

/// Found once: some platforms start up on the first query, and not safely from several threads.
const std::vector<cl_device_id>& device_ids() {
  static const std::vector<cl_device_id> all = [] {
    std::vector<cl_device_id> ids;
    for (cl_platform_id platform : list_of<cl_platform_id>(api().clGetPlatformIDs)) {
      const auto found = list_of<cl_device_id>(api().clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL);
      ids.insert(ids.end(), found.begin(), found.end());
    }
    std::ranges::stable_partition(ids, is_gpu);
    return ids;
  }();
  return all;
}

DeviceInfo info_of(int index) {
  cl_device_id device = device_ids().at(index);
  return {fmt::format("opencl:{}", index),
          fmt::format("{}, {}, {} MiB", text_of(api().clGetDeviceInfo, device, CL_DEVICE_NAME),
                      is_gpu(device) ? "a GPU" : "not a GPU",
                      property<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE) >> 20U)};
}

struct OpenClMemory final : gpu::Memory {
  OpenClMemory(Owned<cl_mem> buffer, int64_t size, std::atomic<int64_t>& free_bytes)
      : buffer(std::move(buffer)), size(size), free_bytes(free_bytes) {
    free_bytes -= size;
  }
  ~OpenClMemory() override { free_bytes += size; }

  Owned<cl_mem> buffer;
  int64_t size;
  std::atomic<int64_t>& free_bytes;
};

cl_mem handle_of(gpu::Memory& memory) { return static_cast<OpenClMemory&>(memory).buffer.get(); }

class OpenClDriver final : public gpu::Driver {
 public:
  explicit OpenClDriver(int index)
      : index_(index),
        device_(device_ids().at(index)),
        context_(create("a context", api().clReleaseContext, api().clCreateContext, nullptr, 1,
                        &device_, nullptr, nullptr)),
        queue_(create("a queue", api().clReleaseCommandQueue, api().clCreateCommandQueue,
                      context_.get(), device_, 0)) {}

  ~OpenClDriver() override { api().clFinish(queue_.get()); }

  DeviceInfo info() const override { return info_of(index_); }

  /// OpenCL does not tell what others hold.
  int64_t free_bytes() const override { return free_bytes_; }

  std::unique_ptr<gpu::Memory> allocate(size_t size) override {
    const std::string what = fmt::format("a buffer of {} bytes", size);
    // Most platforms would accept it, and fail only when a kernel first uses it.
    if (std::cmp_greater(size, free_bytes())) {
      check(CL_MEM_OBJECT_ALLOCATION_FAILURE, "create ", what);
    }
    return std::make_unique<OpenClMemory>(
        create(what, api().clReleaseMemObject, api().clCreateBuffer, context_.get(),
               CL_MEM_READ_WRITE, size, nullptr),
        size, free_bytes_);
  }

  void write(std::span<const std::byte> from, gpu::Memory& to, size_t offset) override {
    check(api().clEnqueueWriteBuffer(queue_.get(), handle_of(to), CL_TRUE, offset, from.size(),
                                     from.data(), 0, nullptr, nullptr),
          "upload");
  }

  void read(gpu::Memory& from, size_t offset, std::span<std::byte> to) override {
    check(api().clEnqueueReadBuffer(queue_.get(), handle_of(from), CL_TRUE, offset, to.size(),
                                    to.data(), 0, nullptr, nullptr),
          "download");
  }

  void launch(const gpu::Launch& launch) override {
    cl_kernel kernel = kernel_of(launch.kernel);
    const auto require = [&](cl_int status) { check(status, "launch ", launch.kernel.name); };
    cl_uint index = 0;
    for (gpu::Memory* memory : launch.buffers) {
      cl_mem handle = handle_of(*memory);
      require(api().clSetKernelArg(kernel, index++, sizeof(cl_mem), &handle));
    }
    cl_mem params = buffer_with(launch.params);
    require(api().clSetKernelArg(kernel, index, sizeof(cl_mem), &params));
    const size_t group_size = gpu::kGroupSize;
    const size_t threads = group_size * launch.groups;
    require(api().clEnqueueNDRangeKernel(queue_.get(), kernel, 1, nullptr, &threads, &group_size, 0,
                                         nullptr, nullptr));
  }

  void synchronize() override { check(api().clFinish(queue_.get()), "finish the queued work"); }

 private:
  /// They are kept, since a decoder's launches have the same at every step. Queued work holds on to
  /// those that are let go.
  cl_mem buffer_with(std::span<const std::byte> params) {
    constexpr size_t kMostKept = 4096;
    std::string bytes(reinterpret_cast<const char*>(params.data()), params.size());
    if (const auto found = params_.find(bytes); found != params_.end()) return found->second.get();
    if (params_.size() == kMostKept) params_.clear();
    auto buffer =
        create("a buffer of parameters", api().clReleaseMemObject, api().clCreateBuffer,
               context_.get(), CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, bytes.size(), bytes.data());
    return params_.emplace(std::move(bytes), std::move(buffer)).first->second.get();
  }

  cl_kernel kernel_of(const gpu::KernelName& kernel) {
    auto found = kernels_.find(kernel.name);
    if (found == kernels_.end()) {
      auto made = create(kernel.name, api().clReleaseKernel, api().clCreateKernel,
                         program_of(kernel.family), kernel.name);
      found = kernels_.emplace(kernel.name, std::move(made)).first;
    }
    return found->second.get();
  }

  cl_program program_of(std::string_view family) {
    if (const auto found = programs_.find(family); found != programs_.end()) {
      return found->second.get();
    }
    const std::string source = gpu::program_source("opencl/prelude.kernel", family);
    const char* text = source.c_str();
    auto program = create("a program", api().clReleaseProgram, api().clCreateProgramWithSource,
                          context_.get(), 1, &text, nullptr);
    if (api().clBuildProgram(program.get(), 1, &device_, "-cl-std=CL1.2 -w", nullptr, nullptr) !=
        CL_SUCCESS) {
      std::string log =
          text_of(api().clGetProgramBuildInfo, program.get(), device_, CL_PROGRAM_BUILD_LOG);
      std::ranges::replace(log, '\n', ' ');
      fail(ErrorKind::device, "opencl: cannot compile the {} kernels: {}", family, log);
    }
    return programs_.emplace(family, std::move(program)).first->second.get();
  }

  int index_;
  cl_device_id device_;
  std::atomic<int64_t> free_bytes_ = property<cl_long>(device_, CL_DEVICE_GLOBAL_MEM_SIZE);
  Owned<cl_context> context_;
  Owned<cl_command_queue> queue_;
  std::map<std::string_view, Owned<cl_program>> programs_;
  std::map<std::string_view, Owned<cl_kernel>> kernels_;
  std::unordered_map<std::string, Owned<cl_mem>> params_;
};

}  // namespace

std::vector<DeviceInfo> devices() {
  std::vector<DeviceInfo> infos(device_ids().size());
  for (int index = 0; index < std::ssize(infos); ++index) infos[index] = info_of(index);
  return infos;
}

int count_gpus() {
  // Asking loads every platform, and a CPU's brings a whole compiler: 35 ms and 50 MB for PoCL.
  if (!cpu::may_have_gpu() && std::getenv("OCL_ICD_VENDORS") == nullptr) return 0;
  return static_cast<int>(std::ranges::count_if(device_ids(), is_gpu));
}

std::unique_ptr<gpu::Driver> make_driver(int index) {
  return std::make_unique<OpenClDriver>(index);
}

}  // namespace melisma::opencl
