#pragma once

#include <algorithm>
#include <array>
#include <list>
#include <set>
#include <vector>

#include "backends/gpu/driver.h"
#include "backends/gpu/layout.h"
#include "core/backend.h"

namespace melisma::gpu {

class GpuBuffer final : public Buffer {
 public:
  GpuBuffer(const Device& device, size_t size, std::shared_ptr<Memory> memory)
      : Buffer(device, size), memory_(std::move(memory)) {}

  Memory& memory() const { return *memory_; }
  void* address() const override { return memory_->address(); }

 private:
  std::shared_ptr<Memory> memory_;
};

/// A kernel's buffer argument. An absent tensor will do for one that the kernel leaves alone.
struct Binding {
  Binding() = default;
  Binding(Memory& memory) : memory(&memory) {}
  Binding(const Tensor& tensor)
      : memory(tensor ? &static_cast<GpuBuffer&>(tensor.buffer()).memory() : nullptr) {}

  Memory* memory = nullptr;
};

using Holdings = std::set<std::shared_ptr<Memory>>;

/// Turns operator calls into launches on a driver. It serves one call at a time.
class Queue {
 public:
  static constexpr size_t kMaxBindings = 2 * kSlots + 1;
  using Bindings = std::initializer_list<Binding>;

  explicit Queue(Driver& driver) : driver_(driver), placeholder_(driver.allocate(1)) {}

  template <class Params>
  void launch(Kernel<Params> kernel, int64_t groups, std::span<const Binding> bindings,
              const Params& params) {
    static_assert(sizeof(Params) + 8 * kMaxBindings <= 1024, "OpenCL promises no more");
    enqueue(kernel, groups, bindings, std::as_bytes(std::span(&params, 1)));
  }

  template <class Params>
  void launch(Kernel<Params> kernel, int64_t groups, Bindings bindings, const Params& params) {
    launch(kernel, groups, std::span(bindings), params);
  }

  /// Memory that passes results between the launches of one call; each request gets its own.
  Memory& scratch(size_t size) { return *take_scratch(size); }
  Tensor scratch(const Device& device, const Shape& shape, DType dtype);
  size_t scratch_requests() const { return scratch_taken_; }
  /// Lets later requests have the memory of all but the first `kept`.
  void reuse_scratch(size_t kept = 0) { scratch_taken_ = kept; }
  /// A constant table on the device. The most recently used ones are kept, and not uploaded again.
  Memory& table(std::vector<int32_t> words);

  /// Calls `work`, and returns the scratch memory and tables that it used. A graph must hold on to
  /// them, since the queue may not.
  Holdings used_by(const std::function<void()>& work);

 private:
  struct Scratch {
    size_t size = 0;
    std::shared_ptr<Memory> memory;
  };

  struct Table {
    std::vector<int32_t> words;
    std::shared_ptr<Memory> memory;
  };

  const std::shared_ptr<Memory>& take_scratch(size_t size);
  const std::shared_ptr<Memory>& hand_out(const std::shared_ptr<Memory>& memory);
  void enqueue(KernelName kernel, int64_t groups, std::span<const Binding> bindings,
               std::span<const std::byte> params);

  Driver& driver_;
  std::unique_ptr<Memory> placeholder_;
  std::vector<Scratch> scratch_;
  size_t scratch_taken_ = 0;
  std::list<Table> tables_;
  std::weak_ptr<Holdings> watcher_;  // Alive within used_by.
};

}  // namespace melisma::gpu
