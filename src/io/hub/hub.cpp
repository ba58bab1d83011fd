#include "melisma/hub.h"

#include "core/fail.h"
#include "io/hub/names.h"
#include "io/hub/repository.h"

namespace melisma::hub {
namespace {

namespace fs = std::filesystem;

fs::path fetch(const std::string& name, const HubOptions& options) {
  const std::optional<std::string> known = repository_of(name);
  const fs::path path = name;
  std::error_code absent;
  // Some unrelated folder called `base` must not hide the model of that name.
  if (fs::exists(known ? path / "config.json" : path, absent))
    return with_vocabulary(path, options);
  if (known) return fetch_repository(*known, options);
  if (const auto original = original_of(name)) return fetch_repository(*original, options);

  const bool names_file = name.ends_with(".bin") || name.ends_with(".safetensors") ||
                          name.ends_with(".pt") || name.ends_with(".json");
  if (!names_file && is_repository(name)) return fetch_repository(name, options);
  if (names_file || path.has_parent_path()) {
    fail(ErrorKind::model, "{}: {}", name,
         absent ? absent.message() : "no such model file or folder");
  }
  fail(ErrorKind::invalid_argument,
       "unknown model '{}': give a path, a repository such as openai/whisper-base, or one of {}",
       name, list_short_names());
}

}  // namespace
}  // namespace melisma::hub

std::filesystem::path melisma::fetch_model(std::string_view name_repo_or_path,
                                           const HubOptions& options) {
  try {
    return hub::fetch(std::string(name_repo_or_path), options);
  } catch (const std::filesystem::filesystem_error& error) {
    fail(ErrorKind::network, "{}: cannot use the cache at {}: {}", name_repo_or_path,
         error.path1().string(), error.code().message());
  }
}
