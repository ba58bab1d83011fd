#include "core/backend.h"

#include "core/fail.h"

namespace melisma {

std::shared_ptr<Buffer> Backend::borrow(const Device& device, std::shared_ptr<const void> data,
                                        size_t size) {
  const std::shared_ptr<const void> held = std::move(data);
  auto buffer = allocate(device, size);
  upload({static_cast<const std::byte*>(held.get()), size}, *buffer, 0);
  return buffer;
}

std::shared_ptr<Buffer> Backend::adopt(const Device& /*device*/,
                                       const std::shared_ptr<void>& /*address*/, size_t /*size*/) {
  return nullptr;
}

void Backend::upload(std::span<const std::byte> from, Buffer& to, size_t offset) {
  if (from.empty()) return;
  write(from, to, offset);
  ++uploads_;
  uploaded_bytes_ += std::ssize(from);
}

void Backend::download(Buffer& from, size_t offset, std::span<std::byte> to) {
  if (to.empty()) return;
  read(from, offset, to);
  ++downloads_;
  downloaded_bytes_ += std::ssize(to);
}

TransferCounts Backend::transfers() const {
  return {uploads_, downloads_, uploaded_bytes_, downloaded_bytes_};
}

void Backend::forget_transfers() {
  uploads_ = downloads_ = uploaded_bytes_ = downloaded_bytes_ = 0;
}

Device::Device(std::shared_ptr<Backend> backend) : backend_(std::move(backend)) {
  if (!backend_) fail(ErrorKind::invalid_argument, "Device: expected a back end, got none");
}

DeviceInfo Device::info() const { return backend_->info(); }
void Device::synchronize() const { backend_->synchronize(); }
TransferCounts Device::transfers() const { return backend_->transfers(); }

}  // namespace melisma
