// What a CPU kernel is given: its tensors' memory, threads and scratch space.
#pragma once

#include <cstddef>
#include <memory>

#include "backends/cpu/system.h"
#include "backends/cpu/thread_pool.h"
#include "core/arithmetic.h"
#include "core/backend.h"

namespace melisma::cpu {

class CpuBuffer : public Buffer {
 public:
  CpuBuffer(const Device& device, size_t size, std::shared_ptr<void> memory)
      : Buffer(device, size), memory_(std::move(memory)) {}

  std::byte* data() const { return static_cast<std::byte*>(memory_.get()); }
  void* address() const override { return memory_.get(); }
  void expect_sparse_use() override { forgo_huge_pages(data(), size()); }

 private:
  std::shared_ptr<void> memory_;
};

/// The first element of a tensor on the CPU, or null for no tensor.
template <class T>
T* data(const Tensor& tensor) {
  if (!tensor) return nullptr;
  std::byte* start = static_cast<CpuBuffer&>(tensor.buffer()).data();
  return reinterpret_cast<T*>(start + tensor.offset() * size_of(tensor.dtype()));
}

/// Working memory for one operator call, aligned to 64 bytes and uninitialised.
struct Scratch {
  std::byte* shared;
  std::byte* first_thread;
  size_t thread_stride;

  template <class T = std::byte>
  T* of(int thread) const {
    return reinterpret_cast<T*>(first_thread + thread * thread_stride);
  }
};

/// Serves one operator call at a time.
class Context {
 public:
  explicit Context(int threads, bool uses_amx = false) : pool_(threads), uses_amx_(uses_amx) {}

  int threads() const { return pool_.size(); }
  bool uses_amx() const { return uses_amx_; }

  /// Calls body(task, thread) for each task below `tasks`, with thread below threads(). The body
  /// must not throw, and so must not allocate.
  template <class Body>
  void parallel_for(int64_t tasks, const Body& body) {
    pool_.run(
        tasks,
        [](const void* erased, int64_t task, int thread) {
          (*static_cast<const Body*>(erased))(task, thread);
        },
        &body);
  }

  /// Calls body(begin, end, thread) on pieces of [0, count), each but the last of `grain` items.
  template <class Body>
  void parallel_ranges(int64_t count, int64_t grain, const Body& body) {
    parallel_for(divide_up(count, grain), [&](int64_t task, int thread) {
      body(task * grain, std::min(count, (task + 1) * grain), thread);
    });
  }

  /// Valid until the next call of scratch. It allocates only to grow.
  Scratch scratch(size_t bytes_per_thread, size_t shared_bytes = 0);

 private:
  ThreadPool pool_;
  bool uses_amx_;
  std::shared_ptr<void> scratch_;
  size_t scratch_size_ = 0;
};

}  // namespace melisma::cpu
