#include "backends/cpu/cpu_backend.h"

#include <fmt/format.h>

#include <cstring>
#include <deque>
#include <mutex>

#include "backends/cpu/context.h"
#include "backends/cpu/isa.h"
#include "backends/cpu/system.h"
#include "core/fail.h"

namespace melisma::cpu {
namespace {

constexpr int kMaxThreads = 1024;

/// A mutex that serves in order of arrival. A thread that issues operators back to back would keep
/// an ordinary one to itself.
class TicketLock {
 public:
  void lock() {
    const uint32_t ticket = next_++;
    for (uint32_t now = serving_; now != ticket; now = serving_) serving_.wait(now);
  }
  void unlock() {
    if (++serving_ != next_) serving_.notify_all();
  }

 private:
  std::atomic<uint32_t> next_ = 0;
  std::atomic<uint32_t> serving_ = 0;
};

/// Of a thread that is running a task of run_apart.
struct Lane {
  const Backend* backend = nullptr;
  Context* context = nullptr;
};
thread_local Lane this_lane;

class CpuBackend final : public Backend {
 public:
  CpuBackend(const Isa& isa, int threads) : isa_(isa), context_(threads, isa.uses_amx) {}

  DeviceInfo info() const override {
    return {"cpu", fmt::format("{}, {}, {} thread{}", processor_name(), isa_.name,
                               context_.threads(), context_.threads() == 1 ? "" : "s")};
  }

  BackendTraits traits() const override {
    return {.fastest_precision = ops::Precision::int8,
            .saturating_rows = std::max<int64_t>(1500, 96 * context_.threads()),
            .batch_bytes = batch_bytes_,
            .is_host = true,
            .lanes = context_.threads()};
  }

  std::shared_ptr<Buffer> allocate(const Device& device, size_t size) override {
    return std::make_shared<CpuBuffer>(device, size, allocate_aligned(size));
  }

  std::shared_ptr<Buffer> borrow(const Device& device, std::shared_ptr<const void> data,
                                 size_t size) override {
    return std::make_shared<CpuBuffer>(device, size, std::const_pointer_cast<void>(data));
  }

  std::shared_ptr<Buffer> adopt(const Device& device, const std::shared_ptr<void>& address,
                                size_t size) override {
    return std::make_shared<CpuBuffer>(device, size, address);
  }

  void run(const calls::Call& call) override {
    if (this_lane.backend == this) return isa_.run(*this_lane.context, call);
    const std::lock_guard lock(turn_);
    isa_.run(context_, call);
  }

  void run_apart(int64_t tasks, const std::function<void(int64_t, int)>& work) override {
    if (tasks == 1) return work(0, 0);
    const std::lock_guard lock(turn_);
    while (std::ssize(lanes_) < context_.threads()) lanes_.emplace_back(1, isa_.uses_amx);
    std::vector<std::exception_ptr> failures(tasks);
    context_.parallel_for(tasks, [&](int64_t task, int thread) {
      this_lane = {this, &lanes_[thread]};
      try {
        work(task, thread);
      } catch (...) {
        failures[task] = std::current_exception();
      }
      this_lane = {};
    });
    for (const std::exception_ptr& failure : failures) {
      if (failure) std::rethrow_exception(failure);
    }
  }

  void synchronize() override {}

  int64_t probe(Probe kind, const Tensor& memory) override {
    const std::lock_guard lock(turn_);
    return isa_.probe(context_, kind, memory);
  }

 private:
  void write(std::span<const std::byte> from, Buffer& to, size_t offset) override {
    std::memcpy(static_cast<CpuBuffer&>(to).data() + offset, from.data(), from.size());
  }

  void read(Buffer& from, size_t offset, std::span<std::byte> to) override {
    std::memcpy(to.data(), static_cast<CpuBuffer&>(from).data() + offset, to.size());
  }

  const Isa& isa_;
  Context context_;
  std::deque<Context> lanes_;
  TicketLock turn_;
  const int64_t batch_bytes_ = usable_memory() / 8;
};

}  // namespace

std::shared_ptr<Backend> make_backend(const DeviceOptions& options) {
  if (options.threads < 0 || options.threads > kMaxThreads) {
    fail(ErrorKind::invalid_argument, "threads: expected 0 (automatic) to {}, got {}", kMaxThreads,
         options.threads);
  }
  return std::make_shared<CpuBackend>(choose_isa(options.cpu_isa),
                                      options.threads > 0 ? options.threads : usable_cores());
}

Scratch Context::scratch(size_t bytes_per_thread, size_t shared_bytes) {
  constexpr int64_t kApart = 256;  // Prefetchers reach past a cache line.
  const size_t stride = round_up(static_cast<int64_t>(bytes_per_thread), kApart);
  const size_t shared = round_up(static_cast<int64_t>(shared_bytes), kApart);
  const size_t size = shared + stride * threads();
  if (size > scratch_size_) {
    scratch_ = allocate_aligned(size + size / 4);
    scratch_size_ = size + size / 4;
  }
  auto* start = static_cast<std::byte*>(scratch_.get());
  return {start, start + shared, stride};
}

}  // namespace melisma::cpu
