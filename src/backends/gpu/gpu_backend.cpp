#include "backends/gpu/gpu_backend.h"

#include <mutex>

#include "backends/gpu/operators.h"

namespace melisma::gpu {
namespace {

class GpuBackend final : public Backend {
 public:
  explicit GpuBackend(std::unique_ptr<Driver> driver)
      : driver_(std::move(driver)), queue_(*driver_), paths_(driver_->fast_paths()) {
    for (const FastPath& path : paths_) states_.push_back({path.name});
    if (driver_->can_capture()) states_.push_back({"graph"});
  }

  DeviceInfo info() const override { return driver_->info(); }

  BackendTraits traits() const override {
    return {.fastest_precision = fastest_precision_,
            .saturating_rows = 8 * 1500,
            .batch_bytes = driver_->free_bytes() / 4 * (driver_->knows_free_bytes() ? 3 : 1),
            .is_host = false,
            .captures = driver_->can_capture()};
  }

  std::shared_ptr<Buffer> allocate(const Device& device, size_t size) override {
    return std::make_shared<GpuBuffer>(device, size, driver_->allocate(std::max<size_t>(size, 1)));
  }

  std::shared_ptr<Buffer> adopt(const Device& device, const std::shared_ptr<void>& address,
                                size_t size) override {
    std::unique_ptr<Memory> memory = driver_->adopt(address);
    return memory ? std::make_shared<GpuBuffer>(device, size, std::move(memory)) : nullptr;
  }

  void run(const calls::Call& call) override {
    const std::lock_guard lock(turn_);
    queue_.reuse_scratch();
    for (size_t i = 0; i < paths_.size(); ++i) {
      if (states_[i].enabled && paths_[i].run(queue_, call)) {
        ++states_[i].uses;
        return;
      }
    }
    std::visit([this](const auto& known) { gpu::run(queue_, known); }, call);
  }

  std::function<void()> record(std::function<void()> work) override {
    if (!driver_->can_capture()) return work;
    return [this, recording = std::make_shared<Recording>(Recording{std::move(work)})] {
      play(*recording);
    };
  }

  void synchronize() override { driver_->synchronize(); }

  int64_t probe(Probe kind, const Tensor& memory) override {
    if (kind != Probe::reading) return 0;
    const std::lock_guard lock(turn_);
    queue_.reuse_scratch();
    return probe_reading(queue_, memory);
  }

  void prefer(ops::Precision precision) override { fastest_precision_ = precision; }
  std::string handicap() const override { return driver_->handicap(); }

  std::vector<FastPathState> fast_paths() const override {
    const std::lock_guard lock(turn_);
    return states_;
  }

  void enable_fast_path(std::string_view name, bool enabled) override {
    const std::lock_guard lock(turn_);
    const auto state = std::ranges::find(states_, name, &FastPathState::name);
    if (state == states_.end() || state->enabled == enabled) return;
    state->enabled = enabled;
    ++switches_;
  }

 private:
  struct Recording {
    std::function<void()> work;
    int64_t switches = -1;  // As they stood when the work last ran for itself.
    Holdings holdings = {};
    Graph graph = {};
    int failed_captures = 0;
  };

  static constexpr int kMostFailedCaptures = 3;

  /// The first call runs the work, which loads its kernels, plans its products and grows the
  /// scratch memory. The second captures it. Switching a fast path starts that over.
  void play(Recording& recording) {
    const std::lock_guard lock(turn_);
    FastPathState& state = states_.back();
    if (!state.enabled || recording.switches != switches_) {
      recording.graph = {};
      recording.holdings.clear();
      recording.work();
      recording.switches = switches_;
      return;
    }
    if (!recording.graph && recording.failed_captures < kMostFailedCaptures) capture(recording);
    if (!recording.graph) return recording.work();
    recording.graph();
    ++state.uses;
  }

  void capture(Recording& recording) {
    recording.graph =
        driver_->capture([&] { recording.holdings = queue_.used_by(recording.work); });
    if (!recording.graph) ++recording.failed_captures;
  }

  void write(std::span<const std::byte> from, Buffer& to, size_t offset) override {
    driver_->write(from, static_cast<GpuBuffer&>(to).memory(), offset);
  }

  void read(Buffer& from, size_t offset, std::span<std::byte> to) override {
    driver_->read(static_cast<GpuBuffer&>(from).memory(), offset, to);
  }

  std::unique_ptr<Driver> driver_;
  Queue queue_;
  std::vector<FastPath> paths_;
  std::vector<FastPathState> states_;  // One for each path, and last the graph's.
  int64_t switches_ = 0;
  ops::Precision fastest_precision_ = ops::Precision::f16;
  // Keeps the launches of one call together, since they share scratch memory, and other threads'
  // launches out of a capture.
  mutable std::recursive_mutex turn_;
};

}  // namespace

std::shared_ptr<Backend> make_backend(std::unique_ptr<Driver> driver) {
  return std::make_shared<GpuBackend>(std::move(driver));
}

}  // namespace melisma::gpu
