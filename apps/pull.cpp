#include <fmt/format.h>

#include "commands.h"
#include "model_flags.h"

namespace melisma::cli {

int pull_command(Flags& flags) {
  std::vector<std::string> names;
  ModelChoice model;
  bool quiet = false;
  flags.operands("MODEL", "A name such as base, or a Hugging Face repository", names);
  model.declare_cache_dir(flags);
  flags.toggle("-q,--quiet", "Show no progress", quiet);
  if (!flags.parse()) return kSuccess;

  Console console(!quiet);
  for (const std::string& name : names) {
    model.name = name;
    fmt::print("{}\n", model.fetch(console).string());
  }
  return kSuccess;
}

}  // namespace melisma::cli
