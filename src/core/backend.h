#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>

#include "core/calls.h"
#include "melisma/device.h"

namespace melisma {

/// One allocation. Each back end derives its own; the device outlives it.
class Buffer {
 public:
  Buffer(Device device, size_t size) : device_(std::move(device)), size_(size) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  virtual ~Buffer() = default;

  const Device& device() const { return device_; }
  size_t size() const { return size_; }
  /// As other libraries on this device know it; null where memory has handles and no addresses.
  virtual void* address() const { return nullptr; }
  /// Says, before the first write, that much of it will stay untouched, in scattered pieces.
  virtual void expect_sparse_use() {}

 private:
  Device device_;
  size_t size_;
};

/// A failed allocation, after which the device is still good for less.
class OutOfMemory : public Error {
 public:
  explicit OutOfMemory(const std::string& message) : Error(ErrorKind::device, message) {}
};

/// A machine that simply lacks a kind of device, which needs no mention unless that was asked for.
class NoDriver : public Error {
 public:
  explicit NoDriver(const std::string& message) : Error(ErrorKind::device, message) {}
};

/// What code that names no back end needs to know in order to use one well.
struct BackendTraits {
  ops::Precision fastest_precision = ops::Precision::f32;
  /// Rows in one product beyond which more only cost memory.
  int64_t saturating_rows = 0;
  /// What the caches of a batch of windows may take when the batch size is left to us.
  int64_t batch_bytes = 0;
  /// Whether this is the processor that runs the host's own code.
  bool is_host = false;
  /// Whether `record` makes a graph, which is dear to make and cheap to run.
  bool captures = false;
  /// How many tasks of `run_apart` run at once.
  int lanes = 1;
};

/// Loops that do one thing as fast as a device can, against which benchmarks are measured.
enum class Probe { f32_products, int8_products, reading };

/// Something that one vendor offers in place of the portable way, for some calls.
struct FastPathState {
  std::string name;
  bool enabled = true;
  int64_t uses = 0;
};

/// A device's memory and operators. Every method may be called from several threads at once.
/// Work takes effect in the order in which it was issued.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual DeviceInfo info() const = 0;
  virtual BackendTraits traits() const = 0;

  /// `device` is the handle to this back end. `size` may be 0.
  virtual std::shared_ptr<Buffer> allocate(const Device& device, size_t size) = 0;
  /// A buffer with the content of host memory: a copy, unless the back end can use it in place.
  virtual std::shared_ptr<Buffer> borrow(const Device& device, std::shared_ptr<const void> data,
                                         size_t size);
  /// A buffer over another library's memory on this device; null if the back end cannot share any.
  virtual std::shared_ptr<Buffer> adopt(const Device& device, const std::shared_ptr<void>& address,
                                        size_t size);
  virtual void run(const calls::Call& call) = 0;
  /// A function with the effect of `work`, which may replay the launches of an earlier call. So
  /// `work` must issue the same operators on the same tensors every time, and do nothing else: no
  /// allocation, transfer or wait. The tensors and the device must outlive the function.
  virtual std::function<void()> record(std::function<void()> work) { return work; }
  /// Calls work(task, lane) for each task below `tasks`, which must not depend on each other. Each
  /// lane has one at a time. Long chains of small operators run faster side by side than shared
  /// out.
  virtual void run_apart(int64_t tasks, const std::function<void(int64_t, int)>& work) {
    for (int64_t task = 0; task < tasks; ++task) work(task, 0);
  }
  virtual void synchronize() = 0;
  /// Returns the multiply-adds done in registers, or the bytes read of contiguous `memory`; or 0 if
  /// the back end has no such loop.
  virtual int64_t probe(Probe /*kind*/, const Tensor& /*memory*/) { return 0; }

  /// Makes this the fastest precision of `traits`. For before the device is in use.
  virtual void prefer(ops::Precision /*precision*/) {}
  /// What makes it far slower than it could be, and how to mend that. Empty if nothing does.
  virtual std::string handicap() const { return {}; }

  virtual std::vector<FastPathState> fast_paths() const { return {}; }
  virtual void enable_fast_path(std::string_view /*name*/, bool /*enabled*/) {}

  /// Counted transfers. Host memory is free for other use as soon as they return.
  void upload(std::span<const std::byte> from, Buffer& to, size_t offset);
  void download(Buffer& from, size_t offset, std::span<std::byte> to);
  TransferCounts transfers() const;
  /// For the library's own check of a device, which its user is not to see.
  void forget_transfers();

 private:
  virtual void write(std::span<const std::byte> from, Buffer& to, size_t offset) = 0;
  virtual void read(Buffer& from, size_t offset, std::span<std::byte> to) = 0;

  std::atomic<int64_t> uploads_ = 0;
  std::atomic<int64_t> downloads_ = 0;
  std::atomic<int64_t> uploaded_bytes_ = 0;
  std::atomic<int64_t> downloaded_bytes_ = 0;
};

}  // namespace melisma
