#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backends/gpu/driver.h"
#include "backends/metal/objects.h"

namespace melisma::metal {

/// A buffer that the host and the GPU both address. Queued work keeps its own reference.
struct SharedMemory final : gpu::Memory {
  explicit SharedMemory(NS::SharedPtr<MTL::Buffer> buffer) : buffer(std::move(buffer)) {}
  ~SharedMemory() override {
    const Pool pool;
    buffer.reset();
  }

  NS::SharedPtr<MTL::Buffer> buffer;
  int64_t last_use = 0;  // The number of a command buffer; the stream's mutex guards it.
};

struct Dispatch {
  const MTL::ComputePipelineState* pipeline;
  int groups;
  std::vector<SharedMemory*> buffers;
  std::vector<std::byte> params;
};

/// Gathers dispatches into command buffers, numbered from 1. Encoders are serial and Metal tracks
/// the buffers' hazards, so each dispatch sees the results of all before it. Any thread may call,
/// within a Pool.
class CommandStream {
 public:
  explicit CommandStream(MTL::Device& device);
  ~CommandStream();

  /// It may be held back until more have come, or until it is waited for.
  void add(const Dispatch& dispatch);
  /// All in one command buffer, which starts now.
  void submit(std::span<const Dispatch> dispatches);

  /// Once a command buffer has failed, any memory may be wrong, and these two always throw.
  void wait_for(const SharedMemory& memory);
  void wait_for_all();

 private:
  using Lock = std::unique_lock<std::mutex>;

  int64_t committed() const { return finished_ + std::ssize(running_); }
  void encode(const Dispatch& dispatch);
  /// For an argument whose buffer a later one holds. It is never read or written.
  MTL::Buffer& stand_in(size_t index);
  void commit();
  void collect_finished();
  void wait_until(int64_t number, Lock& lock);

  MTL::Device& device_;
  std::map<size_t, NS::SharedPtr<MTL::Buffer>> stand_ins_;
  NS::SharedPtr<MTL::CommandQueue> queue_;
  std::mutex mutex_;
  NS::SharedPtr<MTL::CommandBuffer> open_;
  NS::SharedPtr<MTL::ComputeCommandEncoder> encoder_;
  int encoded_ = 0;
  std::deque<NS::SharedPtr<MTL::CommandBuffer>> running_;
  int64_t finished_ = 0;
  std::optional<std::string> failure_;
};

}  // namespace melisma::metal
