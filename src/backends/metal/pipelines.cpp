#include "backends/metal/pipelines.h"

#include "backends/metal/source.h"

namespace melisma::metal {

Pipelines::Pipelines(MTL::Device& device)
    : device_(device), has_simd_groups_(device.supportsFamily(MTL::GPUFamilyApple7)) {}

MTL::ComputePipelineState& Pipelines::of(const gpu::KernelName& kernel) {
  NS::SharedPtr<MTL::ComputePipelineState>& known = pipelines_[kernel.name];
  if (known) return *known.get();

  const std::string action = fmt::format("load the kernel {}", kernel.name);
  const auto function =
      NS::TransferPtr(library_of(kernel.family).newFunction(string_of(kernel.name)));
  if (!function) fail_to(action, "its family has none of that name");
  NS::Error* error = nullptr;
  const auto pipeline = NS::TransferPtr(device_.newComputePipelineState(function.get(), &error));
  if (!pipeline) fail_to(action, message_of(error));
  if (const NS::UInteger most = pipeline->maxTotalThreadsPerThreadgroup(); most < gpu::kGroupSize) {
    fail_to(action, fmt::format("it needs groups of {} threads, and this GPU allows it {}",
                                int{gpu::kGroupSize}, most));
  }
  known = pipeline;
  return *known.get();
}

Pipelines::Family Pipelines::compile(std::string_view family) const {
  const auto options = NS::TransferPtr(MTL::CompileOptions::alloc()->init());
  options->setLanguageVersion(MTL::LanguageVersion3_0);
  // The kernels count on NaN and infinity. setMathMode, which succeeds this, needs macOS 15.
  options->setFastMathEnabled(false);
  const NS::String* source = string_of(source_of(family, has_simd_groups_).c_str());
  NS::Error* error = nullptr;  // Set for warnings too, so only the library tells of success.
  const auto library = NS::TransferPtr(device_.newLibrary(source, options.get(), &error));
  return {library, message_of(error)};
}

MTL::Library& Pipelines::library_of(std::string_view family) {
  if (!families_.contains(family)) families_.emplace(family, compile(family));
  const auto& [library, messages] = families_.at(family);
  if (!library) fail_to(fmt::format("compile the {} kernels", family), messages);
  return *library.get();
}

}  // namespace melisma::metal
