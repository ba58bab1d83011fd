// Device memory, and copies that take their turn in a stream instead of holding it up.
#pragma once

#include <deque>
#include <mutex>
#include <semaphore>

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

/// Pinned memory for copies, and the event that follows the last of them.
struct Stage {
  /// With `sleeps`, a thread that waits for it gives up its core, and wakes a little later.
  Stage(const Context& context, size_t size, bool sleeps);

  Owned<void*> bytes;
  Owned<CUevent> copied;
};

/// Fills a ring of stages while the device empties them, and waits only to refill one whose copies
/// are still queued. The stream must finish before this is destroyed.
class Uploader {
 public:
  Uploader(const Context& context, CUstream stream, size_t stage_bytes, size_t most_stages)
      : context_(context), stream_(stream), stage_bytes_(stage_bytes), most_stages_(most_stages) {}

  void write(std::span<const std::byte> from, CUdeviceptr to);

 private:
  void take_next_stage();

  const Context& context_;
  CUstream stream_;
  size_t stage_bytes_;
  size_t most_stages_;
  std::mutex mutex_;
  std::deque<Stage> stages_;  // The last is being filled.
  size_t filled_ = 0;
};

/// Each thread that reads has a stage of its own, and waits for nothing that is queued after it. A
/// copy into pageable memory would hold up the other threads' launches.
class Downloader {
 public:
  Downloader(const Context& context, CUstream stream, size_t stage_bytes, bool sleeps)
      : context_(context), stream_(stream), stage_bytes_(stage_bytes), sleeps_(sleeps) {}

  /// With nothing to read, it still waits for all that was queued before.
  void read(CUdeviceptr from, std::span<std::byte> to);

 private:
  static constexpr int kMostStages = 16;

  Stage take_stage();

  const Context& context_;
  CUstream stream_;
  size_t stage_bytes_;
  bool sleeps_;
  std::counting_semaphore<kMostStages> untaken_{kMostStages};
  std::mutex mutex_;
  std::vector<Stage> idle_;
};

}  // namespace melisma::cuda
