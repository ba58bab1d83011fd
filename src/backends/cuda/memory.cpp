#include "backends/cuda/memory.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

#include "core/arithmetic.h"

namespace melisma::cuda {
namespace {

constexpr int64_t kCopyAlignment = 256;

class CudaMemory final : public gpu::Memory {
 public:
  CudaMemory(void* address, std::function<void()> release)
      : address_(address), release_(std::move(release)) {}
  ~CudaMemory() override { release_(); }

  void* address() const override { return address_; }

 private:
  void* address_;
  std::function<void()> release_;
};

}  // namespace

Allocator::Allocator(const Context& context, CUstream stream) : context_(context), stream_(stream) {
  int has_pools = 0;
  check(api().cuDeviceGetAttribute(&has_pools, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED,
                                   context.device()),
        "query the device");
  if (has_pools == 0) return;
  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = context.device();
  pool_ = context.create("create a memory pool", api().cuMemPoolDestroy, api().cuMemPoolCreate,
                         &properties);
  // By default every wait would hand all freed memory back, to be mapped again for the next use.
  cuuint64_t kept = std::numeric_limits<cuuint64_t>::max();
  check(context.call(api().cuMemPoolSetAttribute, pool_.get(), CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                     &kept),
        "set up the memory pool");
}

int64_t Allocator::free_bytes() const {
  size_t free = 0;
  size_t total = 0;
  check(context_.call(api().cuMemGetInfo, &free, &total), "query the memory");
  const auto in_pool = [&](CUmemPool_attribute attribute) {
    cuuint64_t bytes = 0;
    if (pool_) {
      check(context_.call(api().cuMemPoolGetAttribute, pool_.get(), attribute, &bytes),
            "query the memory");
    }
    return static_cast<int64_t>(bytes);
  };
  return static_cast<int64_t>(free) + in_pool(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT) -
         in_pool(CU_MEMPOOL_ATTR_USED_MEM_CURRENT);
}

CUresult Allocator::take_from_pool(CUdeviceptr& address, size_t size) const {
  const CUresult status =
      context_.call(api().cuMemAllocFromPoolAsync, &address, size, pool_.get(), stream_);
  if (status == CUDA_ERROR_OUT_OF_MEMORY) {
    wait();
    context_.call(api().cuMemPoolTrimTo, pool_.get(), 0);
  }
  return status;
}

std::unique_ptr<gpu::Memory> Allocator::allocate(size_t size) const {
  CUdeviceptr address = 0;
  CUresult status =
      pool_ ? take_from_pool(address, size) : context_.call(api().cuMemAlloc, &address, size);
  // The failure has emptied the pool, whose free pieces may have been too small.
  if (pool_ && status == CUDA_ERROR_OUT_OF_MEMORY) status = take_from_pool(address, size);
  if (status != CUDA_SUCCESS) check(status, "allocate ", fmt::format("{} bytes", size));
  return std::make_unique<CudaMemory>(std::bit_cast<void*>(address), [this, address] {
    if (pool_) {
      context_.call(api().cuMemFreeAsync, address, stream_);
    } else {
      wait();
      context_.call(api().cuMemFree, address);
    }
  });
}

std::unique_ptr<gpu::Memory> Allocator::adopt(const std::shared_ptr<void>& address) const {
  // Its owner knows nothing of our stream, so gets it back only when that is done with it.
  return std::make_unique<CudaMemory>(address.get(), [this, held = address] { wait(); });
}

Stage::Stage(const Context& context, size_t size, bool sleeps)
    : bytes(context.create("pin host memory", api().cuMemFreeHost, api().cuMemAllocHost, size)),
      copied(context.create(
          "create an event", api().cuEventDestroy, api().cuEventCreate,
          CU_EVENT_DISABLE_TIMING | (sleeps ? CU_EVENT_BLOCKING_SYNC : CU_EVENT_DEFAULT))) {}

void Uploader::take_next_stage() {
  if (!stages_.empty())
    check(context_.call(api().cuEventRecord, stages_.back().copied.get(), stream_), "upload");
  if (stages_.size() < most_stages_) {
    stages_.emplace_back(context_, stage_bytes_, true);
  } else {
    check(context_.call(api().cuEventSynchronize, stages_.front().copied.get()), "upload");
    std::ranges::rotate(stages_, stages_.begin() + 1);
  }
  filled_ = 0;
}

void Uploader::write(std::span<const std::byte> from, CUdeviceptr to) {
  const std::lock_guard lock(mutex_);
  while (!from.empty()) {
    if (stages_.empty() || filled_ == stage_bytes_) take_next_stage();
    const size_t size = std::min(from.size(), stage_bytes_ - filled_);
    std::byte* staged = static_cast<std::byte*>(stages_.back().bytes.get()) + filled_;
    std::memcpy(staged, from.data(), size);
    check(context_.call(api().cuMemcpyHtoDAsync, to, staged, size, stream_), "upload");
    filled_ += round_up(static_cast<int64_t>(size), kCopyAlignment);
    from = from.subspan(size);
    to += size;
  }
}

Stage Downloader::take_stage() {
  std::unique_lock lock(mutex_);
  if (idle_.empty()) {
    lock.unlock();
    return {context_, stage_bytes_, sleeps_};
  }
  Stage stage = std::move(idle_.back());
  idle_.pop_back();
  return stage;
}

void Downloader::read(CUdeviceptr from, std::span<std::byte> to) {
  untaken_.acquire();
  const std::shared_ptr<void> turn(nullptr, [this](void*) { untaken_.release(); });
  Stage stage = take_stage();
  do {
    const size_t size = std::min(to.size(), stage_bytes_);
    if (size > 0)
      check(context_.call(api().cuMemcpyDtoHAsync, stage.bytes.get(), from, size, stream_),
            "download");
    check(context_.call(api().cuEventRecord, stage.copied.get(), stream_),
          "finish the queued work");
    check(context_.call(api().cuEventSynchronize, stage.copied.get()), "finish the queued work");
    std::copy_n(static_cast<const std::byte*>(stage.bytes.get()), size, to.begin());
    to = to.subspan(size);
    from += size;
  } while (!to.empty());
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(stage));
}

}  // namespace melisma::cuda
