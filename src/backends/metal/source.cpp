#include "backends/metal/source.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>
#include <vector>

#include "backends/gpu/kernels.h"

namespace melisma::metal {
namespace {

struct BufferArgument {
  std::string type;
  std::string name;
};

/// Of a kernel's signature, from its opening bracket.
std::vector<BufferArgument> buffers_in(std::string signature) {
  std::ranges::replace_if(
      signature, [](char letter) { return letter == '(' || letter == ')' || letter == ','; }, ' ');
  std::istringstream words(signature);
  std::vector<BufferArgument> buffers;
  for (std::string type, name; words >> type && type != "PARAMS";) {
    const bool is_slots = type == "SLOTS";
    if (is_slots) words >> type;
    words >> name;
    for (int slot = 0; slot < (is_slots ? gpu::kSlots : 1); ++slot)
      buffers.push_back({type, is_slots ? name + std::to_string(slot) : name});
  }
  return buffers;
}

/// Metal forbids one buffer in two arguments, as work in place would have it. So only the last of
/// them is given it, and this makes each kernel begin by pointing the others there.
std::string with_shared_buffers(std::string source) {
  for (size_t at = 0; (at = source.find("KERNEL void ", at)) != std::string::npos;) {
    const size_t open = source.find('(', at);
    at = source.find('{', at) + 1;
    const std::vector<BufferArgument> buffers = buffers_in(source.substr(open, at - open));
    std::string statements;
    for (size_t i = 0; i < buffers.size(); ++i) {
      for (size_t later = i + 1; later < buffers.size(); ++later) {
        if (buffers[i].type == "Target" && buffers[later].type != "Target") continue;
        statements += fmt::format(" if (holders.of[{}] == {}) {} = {};", i, later, buffers[i].name,
                                  buffers[later].name);
      }
    }
    source.insert(at, statements);
  }
  return source;
}

}  // namespace

std::string source_of(std::string_view family, bool has_simd_groups) {
  constexpr std::string_view kFolder = "metal/";
  const bool is_own = family.starts_with(kFolder);
  std::string source = fmt::format("#define HAS_SIMD_GROUPS {:d}\n", has_simd_groups);
  source += gpu::program_source("metal/prelude.kernel", family.substr(is_own ? kFolder.size() : 0));
  if (!is_own) return with_shared_buffers(source);
  for (const std::string_view file : {std::string_view("metal/fragments"), family}) {
    const std::string path = fmt::format("{}.kernel", file);
    source += fmt::format("#line 1 \"{}\"\n{}", path, gpu::embedded_text(path));
  }
  return with_shared_buffers(source);
}

}  // namespace melisma::metal
