#include "backends/gpu/kernels.h"

#include <fmt/format.h>

namespace melisma::gpu {

std::string program_source(std::string_view prelude_path, std::string_view family) {
  std::string source;
  const auto append = [&](std::string_view path) {
    source += fmt::format("#line 1 \"{}\"\n{}", path, embedded_text(path));
  };
  append("gpu/kernels/constants.h");
  append(prelude_path);
  append("gpu/kernels/params.h");
  append("gpu/kernels/common.kernel");
  append("gpu/kernels/tiles.kernel");
  const bool is_shared = family.find('/') == std::string_view::npos;
  append(fmt::format("{}{}.kernel", is_shared ? "gpu/kernels/" : "", family));
  return source;
}

}  // namespace melisma::gpu
