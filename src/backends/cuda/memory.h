// Device memory and uploads that take their turn in a stream instead of waiting for it.
#pragma once

#include <array>
#include <mutex>

#include "backends/cuda/context.h"
#include "backends/gpu/driver.h"

namespace melisma::cuda {

inline CUdeviceptr address_of(const gpu::Memory& memory) {
  return reinterpret_cast<CUdeviceptr>(memory.address());
}

/// Freed memory stays in a pool, from which the driver takes it back when it runs short. On a
/// device with no pools, such as some virtual ones, freeing waits for the stream.
class Allocator {
 public:
  Allocator(const Context& context, CUstream stream);

  int64_t free_bytes() const;
  std::unique_ptr<gpu::Memory> allocate(size_t size) const;
  std::unique_ptr<gpu::Memory> adopt(const std::shared_ptr<void>& address) const;

 private:
  CUresult take_from_pool(CUdeviceptr& address, size_t size) const;
  void wait() const { context_.call(api().cuStreamSynchronize, stream_); }

  const Context& context_;
  CUstream stream_;
  Owned<CUmemoryPool> pool_;
};

/// Copies through two pinned buffers, filling one while the device empties the other. It waits only
/// to refill one whose copies are still queued. The stream must finish before this is destroyed.
class Uploader {
 public:
  Uploader(const Context& context, CUstream stream);

  void write(std::span<const std::byte> from, CUdeviceptr to);

 private:
  struct Stage {
    Owned<void*> bytes;
    Owned<CUevent> emptied;
  };

  const Context& context_;
  CUstream stream_;
  std::mutex mutex_;
  std::array<Stage, 2> stages_;  // The first is being filled.
  size_t filled_ = 0;
};

}  // namespace melisma::cuda
