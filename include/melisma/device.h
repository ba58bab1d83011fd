#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "melisma/error.h"
#include "melisma/export.h"

namespace melisma {

class Backend;

struct DeviceOptions {
  /// CPU threads, the caller's included. 0 follows the affinity mask and the cgroup quota.
  int threads = 0;
  /// The best CPU instruction set that may be used: one of `baseline`, `avx2`, `avx-vnni`,
  /// `avx512-vnni`, `amx`, `neon-dot`. Empty takes the variable MELISMA_CPU_ISA, or else the best
  /// there is.
  std::string cpu_isa = {};
  /// Hears of a fast path that is switched off, or a GPU that `auto` passes over, because it failed
  /// the check that Device::open runs. If this is empty the warning goes to standard error.
  WarningHandler on_warning = {};
};

struct DeviceInfo {
  std::string name;         ///< What Device::open takes, such as `cpu` or `cuda:0`.
  std::string description;  ///< For people: the hardware and how it is used.
};

/// Copies between host and device memory since the device was opened.
struct TransferCounts {
  int64_t uploads = 0;
  int64_t downloads = 0;
  int64_t uploaded_bytes = 0;
  int64_t downloaded_bytes = 0;
};

/// A shared handle to a processor and its memory. Several threads may use one device at once.
class MELISMA_EXPORT Device {
 public:
  /// Opens `cpu`, another name from available(), or `auto`: the first GPU that is faster than the
  /// CPU, or else that. Every call makes a separate device.
  static Device open(std::string_view name = "auto", const DeviceOptions& options = {});
  static std::vector<DeviceInfo> available();

  explicit Device(std::shared_ptr<Backend> backend);

  DeviceInfo info() const;
  /// Waits for every operator issued so far. Downloads wait by themselves.
  void synchronize() const;
  TransferCounts transfers() const;

  /// The library's own way in; Backend is not part of the public API.
  Backend& backend() const { return *backend_; }

  bool operator==(const Device&) const = default;

 private:
  std::shared_ptr<Backend> backend_;
};

}  // namespace melisma
