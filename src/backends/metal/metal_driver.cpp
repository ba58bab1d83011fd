#include "backends/metal/metal_driver.h"

// One file of a program defines metal-cpp's tables.
#define NS_PRIVATE_IMPLEMENTATION
#define MTL_PRIVATE_IMPLEMENTATION

#include <algorithm>
#include <utility>

#include "backends/metal/command_stream.h"
#include "backends/metal/fast_paths.h"
#include "backends/metal/pipelines.h"
#include "core/backend.h"

namespace melisma::metal {
namespace {

/// MTL::CreateSystemDefaultDevice finds nothing in a program that does not link Core Graphics.
std::vector<NS::SharedPtr<MTL::Device>> all_devices() {
  const NS::SharedPtr<NS::Array> found = NS::TransferPtr(MTL::CopyAllDevices());
  std::vector<NS::SharedPtr<MTL::Device>> all(found ? found->count() : 0);
  for (size_t i = 0; i < all.size(); ++i) all[i] = NS::RetainPtr(found->object<MTL::Device>(i));
  return all;
}

DeviceInfo info_of(int index, MTL::Device& device) {
  return {fmt::format("metal:{}", index),
          fmt::format("{}, {} MiB", device.name()->utf8String(),
                      device.recommendedMaxWorkingSetSize() >> 20U)};
}

SharedMemory& shared(gpu::Memory& memory) { return static_cast<SharedMemory&>(memory); }

/// What a driver holds of Metal, kept together so that it is all released within one pool.
struct Session {
  explicit Session(NS::SharedPtr<MTL::Device> opened)
      : device(std::move(opened)), pipelines(*device.get()), stream(*device.get()) {}

  NS::SharedPtr<MTL::Device> device;
  Pipelines pipelines;
  CommandStream stream;
};

class MetalDriver final : public gpu::Driver {
 public:
  explicit MetalDriver(int index) {
    const Pool pool;
    session_ = std::make_unique<Session>(all_devices().at(index));
    info_ = info_of(index, *session_->device.get());
  }

  ~MetalDriver() override {
    const Pool pool;
    session_.reset();
  }

  DeviceInfo info() const override { return info_; }

  int64_t free_bytes() const override {
    const Pool pool;
    const auto most = static_cast<int64_t>(session_->device->recommendedMaxWorkingSetSize());
    const auto held = static_cast<int64_t>(session_->device->currentAllocatedSize());
    return std::max<int64_t>(most - held, 0);
  }

  /// Metal grants memory beyond the working set, and then fails the commands that use it.
  std::unique_ptr<gpu::Memory> allocate(size_t size) override {
    const Pool pool;
    const auto fits = [&] { return std::cmp_less_equal(size, free_bytes()); };
    if (!fits()) synchronize();  // Queued work keeps buffers that their owners have let go.
    NS::SharedPtr<MTL::Buffer> buffer;
    if (fits() && size <= session_->device->maxBufferLength()) {
      buffer = NS::TransferPtr(session_->device->newBuffer(size, MTL::ResourceStorageModeShared));
    }
    if (!buffer) {
      throw OutOfMemory(fmt::format("metal: cannot allocate {} bytes: out of memory", size));
    }
    return std::make_unique<SharedMemory>(std::move(buffer));
  }

  void write(std::span<const std::byte> from, gpu::Memory& to, size_t offset) override {
    std::ranges::copy(from, settled(to) + offset);
  }

  void read(gpu::Memory& from, size_t offset, std::span<std::byte> to) override {
    std::copy_n(settled(from) + offset, to.size(), to.begin());
  }

  void launch(const gpu::Launch& launch) override {
    const Pool pool;
    Dispatch dispatch{.pipeline = &session_->pipelines.of(launch.kernel),
                      .groups = launch.groups,
                      .buffers = std::vector<SharedMemory*>(launch.buffers.size()),
                      .params = {launch.params.begin(), launch.params.end()}};
    std::ranges::transform(launch.buffers, dispatch.buffers.begin(),
                           [](gpu::Memory* memory) { return &shared(*memory); });
    if (captured_ != nullptr) {
      captured_->push_back(std::move(dispatch));
    } else {
      session_->stream.add(dispatch);
    }
  }

  void synchronize() override {
    const Pool pool;
    session_->stream.wait_for_all();
  }

  std::vector<gpu::FastPath> fast_paths() override {
    return session_->pipelines.has_simd_groups() ? simdgroup_paths() : std::vector<gpu::FastPath>();
  }

  bool can_capture() const override { return true; }

  /// A command buffer runs once, so a graph is the list from which to fill a new one.
  gpu::Graph capture(const std::function<void()>& issue) override {
    std::vector<Dispatch> dispatches;
    captured_ = &dispatches;
    try {
      issue();
    } catch (...) {
      captured_ = nullptr;
      throw;
    }
    captured_ = nullptr;
    return [this, dispatches = std::move(dispatches)] {
      const Pool pool;
      session_->stream.submit(dispatches);
    };
  }

 private:
  /// The memory as the host sees it, once no queued work uses it.
  std::byte* settled(gpu::Memory& memory) {
    const Pool pool;
    session_->stream.wait_for(shared(memory));
    return static_cast<std::byte*>(shared(memory).buffer->contents());
  }

  std::unique_ptr<Session> session_;
  DeviceInfo info_;
  std::vector<Dispatch>* captured_ = nullptr;
};

}  // namespace

std::vector<DeviceInfo> devices() {
  const Pool pool;
  const std::vector<NS::SharedPtr<MTL::Device>> all = all_devices();
  std::vector<DeviceInfo> infos(all.size());
  for (int i = 0; i < std::ssize(all); ++i) infos[i] = info_of(i, *all[i].get());
  return infos;
}

std::unique_ptr<gpu::Driver> make_driver(int index) { return std::make_unique<MetalDriver>(index); }

}  // namespace melisma::metal
