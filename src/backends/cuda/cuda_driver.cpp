#include "backends/cuda/cuda_driver.h"

#include <array>
#include <map>
#include <thread>

#include "backends/cuda/fast_paths.h"
#include "backends/cuda/memory.h"
#include "backends/cuda/requirements.h"
#include "core/backend.h"
#include "core/fail.h"

/// kernels.cu as a fat binary; the build defines it.
extern "C" const unsigned long long melisma_cuda_kernels[];

namespace melisma::cuda {
namespace {

/// Tables and indices are no larger. They have stages of their own, so that they never wait behind
/// samples or attention, which other threads move.
constexpr size_t kSmallCopy = 128 << 10;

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

DeviceInfo info_of(int index, const std::optional<CublasFile>& cublas) {
  std::array<char, 256> name{};
  check(api().cuDeviceGetName(name.data(), name.size() - 1, device_at(index)), "query the device");
  return {fmt::format("cuda:{}", index),
          fmt::format("{}, {} MiB, {}", name.data(), memory_of(device_at(index)) >> 20,
                      cublas ? fmt::format("cuBLASLt {}", cublas->version) : "no cuBLASLt (slow)")};
}

/// All work runs in one stream. A second one only ever captures, so that what other threads
/// allocate, copy and wait for in the first neither enters a capture nor breaks it.
class CudaDriver final : public gpu::Driver {
 public:
  explicit CudaDriver(int index)
      : index_(index),
        context_(device_at(index)),
        module_(load_kernels()),
        stream_(make_stream()),
        capturing_stream_(make_stream()),
        launch_stream_(stream_.get()),
        allocator_(context_, stream_.get()),
        small_uploads_(context_, stream_.get(), 8 * kSmallCopy, 2),
        large_uploads_(context_, stream_.get(), 4 << 20, 16),  // 33 windows of samples.
        small_downloads_(context_, stream_.get(), kSmallCopy,
                         std::thread::hardware_concurrency() < 4),
        large_downloads_(context_, stream_.get(), 2 << 20, true),
        cublas_(find_cublas()),
        library_(cublas_ ? CublasLt::open(cublas_->path, context_, launch_stream_) : nullptr) {}

  ~CudaDriver() override { context_.call(api().cuStreamSynchronize, stream_.get()); }

  DeviceInfo info() const override { return info_of(index_, cublas_); }
  std::string handicap() const override {
    return cublas_ ? ""
                   : "no cuBLASLt 12 or 13 that the driver can run was found, so products use no "
                     "tensor cores; "
                     "pip install 'melisma[cuda]', or put its folder in LD_LIBRARY_PATH";
  }
  int64_t free_bytes() const override { return allocator_.free_bytes(); }
  bool knows_free_bytes() const override { return true; }

  std::unique_ptr<gpu::Memory> allocate(size_t size) override { return allocator_.allocate(size); }

  std::unique_ptr<gpu::Memory> adopt(const std::shared_ptr<void>& address) override {
    return allocator_.adopt(address);
  }

  void write(std::span<const std::byte> from, gpu::Memory& to, size_t offset) override {
    (from.size() > kSmallCopy ? large_uploads_ : small_uploads_)
        .write(from, address_of(to) + offset);
  }

  void read(gpu::Memory& from, size_t offset, std::span<std::byte> to) override {
    (to.size() > kSmallCopy ? large_downloads_ : small_downloads_)
        .read(address_of(from) + offset, to);
  }

  void launch(const gpu::Launch& launch) override {
    const char* name = launch.kernel.name;
    CUfunction& function = functions_[name];
    if (function == nullptr) {
      check(context_.call(api().cuModuleGetFunction, &function, module_.get(), name), "find ",
            name);
    }
    std::array<CUdeviceptr, gpu::Queue::kMaxBindings> addresses{};
    std::array<void*, gpu::Queue::kMaxBindings + 2> arguments{};  // A null ends them.
    for (size_t i = 0; i < launch.buffers.size(); ++i) {
      addresses[i] = address_of(*launch.buffers[i]);
      arguments[i] = &addresses[i];
    }
    arguments[launch.buffers.size()] = const_cast<std::byte*>(launch.params.data());
    check(context_.call(api().cuLaunchKernel, function, launch.groups, 1, 1, gpu::kGroupSize, 1, 1,
                        0, launch_stream_, arguments.data(), nullptr),
          "launch ", name);
  }

  void synchronize() override { small_downloads_.read(0, {}); }

  std::vector<gpu::FastPath> fast_paths() override { return cuda::fast_paths(library_.get()); }

  bool can_capture() const override { return true; }

  /// Any library in the process breaks a capture by waiting for the whole device, so a failure here
  /// is no error. If the work itself is at fault, it will say so when it is run.
  gpu::Graph capture(const std::function<void()>& issue) override {
    try {
      const Owned<CUgraph> graph = captured(issue);
      const std::shared_ptr<CUgraphExec_st> ready =
          context_.create("prepare a graph", api().cuGraphExecDestroy,
                          api().cuGraphInstantiateWithFlags, graph.get(), 0);
      return [this, ready] {
        check(context_.call(api().cuGraphLaunch, ready.get(), launch_stream_), "launch a graph");
      };
    } catch (const Error&) {
      return {};
    }
  }

 private:
  Owned<CUmodule> load_kernels() const {
    CUmodule module = nullptr;
    require_loaded(context_.call(api().cuModuleLoadData, &module, melisma_cuda_kernels),
                   context_.device());
    return {module, [this](CUmodule old) { context_.call(api().cuModuleUnload, old); }};
  }

  Owned<CUstream> make_stream() const {
    return context_.create("create a stream", api().cuStreamDestroy, api().cuStreamCreate,
                           CU_STREAM_NON_BLOCKING);
  }

  Owned<CUgraph> captured(const std::function<void()>& issue) {
    // The other modes forbid this thread, or all threads, to allocate or wait meanwhile.
    check(context_.call(api().cuStreamBeginCapture, capturing_stream_.get(),
                        CU_STREAM_CAPTURE_MODE_RELAXED),
          "start a capture");
    launch_stream_ = capturing_stream_.get();
    std::exception_ptr failure;
    try {
      issue();
    } catch (...) {
      failure = std::current_exception();
    }
    launch_stream_ = stream_.get();
    Owned<CUgraph> graph = context_.create("end a capture", api().cuGraphDestroy, [&](CUgraph* to) {
      return api().cuStreamEndCapture(capturing_stream_.get(), to);
    });
    if (failure) std::rethrow_exception(failure);
    return graph;
  }

  int index_;
  Context context_;
  Owned<CUmodule> module_;
  Owned<CUstream> stream_;
  Owned<CUstream> capturing_stream_;
  CUstream launch_stream_;  // One of those two.
  Allocator allocator_;
  Uploader small_uploads_;
  Uploader large_uploads_;
  Downloader small_downloads_;
  Downloader large_downloads_;
  std::optional<CublasFile> cublas_;
  std::unique_ptr<CublasLt> library_;
  std::map<std::string_view, CUfunction> functions_;
};

}  // namespace

std::vector<DeviceInfo> devices() {
  const CUresult status = api().cuInit(0);
  if (status == CUDA_ERROR_NO_DEVICE) return {};
  if (status == CUDA_ERROR_STUB_LIBRARY)
    throw NoDriver("cuda: no driver: libcuda.so.1 is the toolkit's stub");
  check(status, "start the driver");
  int count = 0;
  check(api().cuDeviceGetCount(&count), "count the devices");
  std::vector<DeviceInfo> infos(count);
  const std::optional<CublasFile> cublas = find_cublas();
  for (int index = 0; index < count; ++index) infos[index] = info_of(index, cublas);
  return infos;
}

std::unique_ptr<gpu::Driver> make_driver(int index) {
  require_driver_and_card(device_at(index));
  return std::make_unique<CudaDriver>(index);
}

}  // namespace melisma::cuda
