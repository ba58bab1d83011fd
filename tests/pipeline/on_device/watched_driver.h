#pragma once

#include <mutex>

#include "backends/gpu/driver.h"

namespace melisma::test {

/// A driver's portable kernels on memory that starts as garbage, with a log of what it is asked.
class WatchedDriver final : public gpu::Driver {
 public:
  struct Event {
    std::string what;  ///< A kernel's name, `allocate`, `upload`, `download` or `wait`.
    size_t size = 0;   ///< Groups or bytes.
    std::vector<gpu::Memory*> buffers = {};
    std::vector<std::byte> params = {};

    bool operator==(const Event&) const = default;
  };

  explicit WatchedDriver(std::unique_ptr<gpu::Driver> driver) : driver_(std::move(driver)) {}

  /// For when nothing is running.
  const std::vector<Event>& log() const { return log_; }

  DeviceInfo info() const override { return driver_->info(); }
  int64_t free_bytes() const override { return driver_->free_bytes(); }

  /// By turns NaN and a huge finite number, in f32 and f16 alike; either can pass for a result.
  std::unique_ptr<gpu::Memory> allocate(size_t size) override {
    const std::byte garbage = note({"allocate", size}) % 2 == 0 ? std::byte{0xFF} : std::byte{0x7B};
    std::unique_ptr<gpu::Memory> memory = driver_->allocate(size);
    driver_->write(std::vector<std::byte>(size, garbage), *memory, 0);
    return memory;
  }
  void write(std::span<const std::byte> from, gpu::Memory& to, size_t offset) override {
    note({"upload", from.size()});
    driver_->write(from, to, offset);
  }
  void read(gpu::Memory& from, size_t offset, std::span<std::byte> to) override {
    note({"download", to.size()});
    driver_->read(from, offset, to);
  }
  void launch(const gpu::Launch& launch) override {
    note({launch.kernel.name,
          static_cast<size_t>(launch.groups),
          {launch.buffers.begin(), launch.buffers.end()},
          {launch.params.begin(), launch.params.end()}});
    driver_->launch(launch);
  }
  void synchronize() override {
    note({"wait"});
    driver_->synchronize();
  }

 private:
  size_t note(Event event) {
    const std::lock_guard lock(mutex_);
    log_.push_back(std::move(event));
    return log_.size();
  }

  std::unique_ptr<gpu::Driver> driver_;
  std::mutex mutex_;
  std::vector<Event> log_;
};

}  // namespace melisma::test
