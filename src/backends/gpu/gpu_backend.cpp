#include "backends/gpu/gpu_backend.h"

#include <mutex>

#include "backends/gpu/operators.h"
#include "core/fail.h"

namespace melisma::gpu {
namespace {

class GpuBackend final : public Backend {
 public:
  explicit GpuBackend(std::unique_ptr<Driver> driver)
      : driver_(std::move(driver)), queue_(*driver_) {}

  DeviceInfo info() const override { return driver_->info(); }

  BackendTraits traits() const override {
    return {.fastest_precision = ops::Precision::f16,
            .saturating_rows = 8 * 1500,
            .batch_bytes = driver_->free_bytes() / 4,
            .is_host = false};
  }

  std::shared_ptr<Buffer> allocate(const Device& device, size_t size) override {
    return std::make_shared<GpuBuffer>(device, size, driver_->allocate(std::max<size_t>(size, 1)));
  }

  void run(const calls::Call& call) override {
    const std::lock_guard lock(turn_);
    std::visit([this](const auto& known) { issue(known); }, call);
  }

  void synchronize() override { driver_->synchronize(); }

 private:
  void issue(const auto& call) { gpu::run(queue_, call); }

  /// It serves voice detection, which runs on the host.
  void issue(const calls::Lstm& /*call*/) {
    fail(ErrorKind::device, "{}: no kernel for lstm", info().name);
  }

  void write(std::span<const std::byte> from, Buffer& to, size_t offset) override {
    driver_->write(from, static_cast<GpuBuffer&>(to).memory(), offset);
  }

  void read(Buffer& from, size_t offset, std::span<std::byte> to) override {
    driver_->read(static_cast<GpuBuffer&>(from).memory(), offset, to);
  }

  std::unique_ptr<Driver> driver_;
  Queue queue_;
  std::mutex turn_;  // Keeps the launches of one call together, since they share scratch memory.
};

}  // namespace

std::shared_ptr<Backend> make_backend(std::unique_ptr<Driver> driver) {
  return std::make_shared<GpuBackend>(std::move(driver));
}

}  // namespace melisma::gpu
