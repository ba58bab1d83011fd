// The kernels as the host sees them: their names, parameters and source text.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "gpu/kernel_list.h"  // Written by cmake/kernel_lists.cmake, as is kernel_params.h.

namespace melisma::gpu {

using i64 = int64_t;
using u32 = uint32_t;

#include "backends/gpu/kernels/constants.h"
#include "backends/gpu/kernels/params.h"
#include "gpu/kernel_params.h"

/// A driver names a kernel of its own with a family that has a folder, such as `metal/products`.
struct KernelName {
  const char* family;
  const char* name;
};

template <class Params>
struct Kernel : KernelName {};

namespace kernel {
#define MELISMA_DECLARE_KERNEL(family, name, Params) \
  inline constexpr Kernel<Params> name{{#family, #name}};
MELISMA_GPU_KERNELS(MELISMA_DECLARE_KERNEL)
#undef MELISMA_DECLARE_KERNEL
}  // namespace kernel

/// The text of a file of the dialect, such as `opencl/prelude.kernel`. The build embeds them.
std::string_view embedded_text(std::string_view path);

/// One family as a whole program, for a driver that compiles at run time. A family with a
/// folder is the file src/backends/<family>.kernel.
std::string program_source(std::string_view prelude_path, std::string_view family);

}  // namespace melisma::gpu
