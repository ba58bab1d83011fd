#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "backends/gpu/kernels.h"
#include "melisma/device.h"

namespace melisma::gpu {

/// One allocation of a driver, which outlives it. It may be destroyed while work on it is queued.
class Memory {
 public:
  Memory() = default;
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  virtual ~Memory() = default;
};

/// `groups` groups of kGroupSize threads. The kernel takes the buffers in order, then the struct.
struct Launch {
  KernelName kernel;
  int groups;
  std::span<Memory* const> buffers;
  std::span<const std::byte> params;
};

/// What a GPU's programming interface must offer the shared kernels: memory and one queue that runs
/// in order. Failures throw Error(ErrorKind::device). Calls to `launch` never overlap each other;
/// any other calls may.
class Driver {
 public:
  Driver() = default;
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  virtual ~Driver() = default;

  virtual DeviceInfo info() const = 0;
  /// What may still be allocated, as far as the interface tells.
  virtual int64_t free_bytes() const = 0;

  /// `size` is at least 1. The memory is aligned to 16 bytes or more. Throws OutOfMemory.
  virtual std::unique_ptr<Memory> allocate(size_t size) = 0;
  /// These two wait for the copy, and so for all that was queued before it.
  virtual void write(std::span<const std::byte> from, Memory& to, size_t offset) = 0;
  virtual void read(Memory& from, size_t offset, std::span<std::byte> to) = 0;
  virtual void launch(const Launch& launch) = 0;
  virtual void synchronize() = 0;
};

}  // namespace melisma::gpu
