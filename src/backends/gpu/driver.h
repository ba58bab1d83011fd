#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backends/gpu/kernels.h"
#include "core/calls.h"
#include "melisma/device.h"

namespace melisma::gpu {

/// One allocation of a driver, which outlives it. It may be destroyed while work on it is queued.
class Memory {
 public:
  Memory() = default;
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  virtual ~Memory() = default;

  /// As other libraries on this device know it; null where memory has handles and no addresses.
  virtual void* address() const { return nullptr; }
};

/// `groups` groups of kGroupSize threads. The kernel takes the buffers in order, then the struct.
struct Launch {
  KernelName kernel;
  int groups;
  std::span<Memory* const> buffers;
  std::span<const std::byte> params;
};

class Queue;

/// A vendor's own way to carry out some calls.
struct FastPath {
  std::string name;
  /// Is offered every call. Returns false, having queued nothing, to leave one to the next fast
  /// path or to the portable kernels.
  std::function<bool(Queue&, const calls::Call&)> run;
};

/// Queues again the launches that it was captured from. The driver outlives it.
using Graph = std::function<void()>;

/// What a GPU's programming interface must offer the shared kernels: memory and one queue that runs
/// in order. Failures throw Error(ErrorKind::device). Calls to `launch`, `capture`, fast paths and
/// graphs never overlap each other; any other calls may.
class Driver {
 public:
  Driver() = default;
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  virtual ~Driver() = default;

  virtual DeviceInfo info() const = 0;
  /// What may still be allocated, as far as the interface tells.
  virtual int64_t free_bytes() const = 0;
  /// Whether that leaves out what other programs hold, so that a batch may take most of it.
  virtual bool knows_free_bytes() const { return false; }

  /// `size` is at least 1. The memory is aligned to 16 bytes or more. Throws OutOfMemory.
  virtual std::unique_ptr<Memory> allocate(size_t size) = 0;
  /// Another library's memory, held for as long as the result; null if none can be shared.
  virtual std::unique_ptr<Memory> adopt(const std::shared_ptr<void>& /*address*/) {
    return nullptr;
  }
  /// Both take their turn in the queue, and are done with the host's memory when they return.
  virtual void write(std::span<const std::byte> from, Memory& to, size_t offset) = 0;
  virtual void read(Memory& from, size_t offset, std::span<std::byte> to) = 0;
  virtual void launch(const Launch& launch) = 0;
  virtual void synchronize() = 0;

  /// As Backend's.
  virtual std::string handicap() const { return {}; }
  /// Asked for once. A call is offered to them in this order.
  virtual std::vector<FastPath> fast_paths() { return {}; }
  virtual bool can_capture() const { return false; }
  /// Calls `issue`, and keeps what it launches instead of running it. Other threads may allocate,
  /// copy and wait meanwhile. The result is empty if the capture failed, and nothing has then run.
  virtual Graph capture(const std::function<void()>& /*issue*/) { return {}; }
};

}  // namespace melisma::gpu
