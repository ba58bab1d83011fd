#pragma once

#include <functional>

#include "backends/cpu/cpu_backend.h"

namespace melisma::check {

/// The CPU's memory, with a function in the place of its operators. That is given the real back
/// end, to pass calls on to.
class InterceptedCpu : public Backend {
 public:
  using Handler = std::function<void(const calls::Call&, Backend& cpu)>;

  InterceptedCpu(DeviceInfo info, bool is_host, Handler handler)
      : info_(std::move(info)), is_host_(is_host), handler_(std::move(handler)) {}

  DeviceInfo info() const override { return info_; }
  BackendTraits traits() const override { return {.is_host = is_host_}; }
  std::shared_ptr<Buffer> allocate(const Device& device, size_t size) override {
    return cpu_->allocate(device, size);
  }
  void run(const calls::Call& call) override { handler_(call, *cpu_); }
  void synchronize() override {}

 private:
  void write(std::span<const std::byte> from, Buffer& to, size_t offset) override {
    cpu_->upload(from, to, offset);
  }
  void read(Buffer& from, size_t offset, std::span<std::byte> to) override {
    cpu_->download(from, offset, to);
  }

  DeviceInfo info_;
  bool is_host_;
  Handler handler_;
  std::shared_ptr<Backend> cpu_ = cpu::make_backend({.threads = 1});
};

}  // namespace melisma::check
