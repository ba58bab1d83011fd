#pragma once

#include <map>
#include <string>
#include <string_view>

#include "backends/gpu/kernels.h"
#include "backends/metal/objects.h"

namespace melisma::metal {

/// A device's kernels, each compiled when it is first used. One call at a time, within a Pool.
class Pipelines {
 public:
  explicit Pipelines(MTL::Device& device);

  /// Whether kernels may use SIMD groups, of 32 threads: true of M1 and later, and false of the
  /// GPUs of Intel Macs and of virtual machines.
  bool has_simd_groups() const { return has_simd_groups_; }

  MTL::ComputePipelineState& of(const gpu::KernelName& kernel);

 private:
  /// A family that does not compile is not tried again.
  struct Family {
    NS::SharedPtr<MTL::Library> library;
    std::string messages;
  };

  Family compile(std::string_view family) const;
  MTL::Library& library_of(std::string_view family);

  MTL::Device& device_;
  bool has_simd_groups_;
  std::map<std::string_view, Family> families_;
  std::map<std::string_view, NS::SharedPtr<MTL::ComputePipelineState>> pipelines_;
};

}  // namespace melisma::metal
