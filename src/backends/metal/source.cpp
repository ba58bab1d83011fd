#include "backends/metal/source.h"

#include <fmt/format.h>

#include "backends/gpu/kernels.h"

namespace melisma::metal {

std::string source_of(std::string_view family, bool has_simd_groups) {
  constexpr std::string_view kFolder = "metal/";
  const bool is_own = family.starts_with(kFolder);
  std::string source = fmt::format("#define HAS_SIMD_GROUPS {:d}\n", has_simd_groups);
  source += gpu::program_source("metal/prelude.kernel", family.substr(is_own ? kFolder.size() : 0));
  if (!is_own) return source;
  for (const std::string_view file : {std::string_view("metal/fragments"), family}) {
    const std::string path = fmt::format("{}.kernel", file);
    source += fmt::format("#line 1 \"{}\"\n{}", path, gpu::embedded_text(path));
  }
  return source;
}

}  // namespace melisma::metal
