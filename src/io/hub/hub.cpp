#include "melisma/hub.h"

#include "core/fail.h"
#include "io/hub/downloader.h"
#include "io/hub/names.h"
#include "model/json_file.h"
#include "model/safetensors.h"

namespace melisma::hub {
namespace {

namespace fs = std::filesystem;

constexpr const char* kIndex = "model.safetensors.index.json";

/// Asks `has` for each file that a model needs, and names the first that is lacking. The weights
/// come last, so a snapshot that has them was offered the optional files too.
std::optional<std::string> find_missing(const fs::path& snapshot,
                                        const std::function<bool(const std::string&)>& has) {
  if (!has("config.json")) return "config.json";
  has("generation_config.json");
  if (!has("tokenizer.json") && !has("vocab.json")) return "tokenizer.json or vocab.json";
  if (has("model.safetensors")) return {};
  if (!has(kIndex)) return "model.safetensors";
  const ModelFile index(snapshot / kIndex);
  for (const std::string& shard : read_shard_names(index)) {
    if (!is_safe_name(shard)) reject(index.name(), "shard {} cannot be downloaded", quote(shard));
    if (!has(shard)) return shard;
  }
  return {};
}

/// Spares the user the download of some other kind of model.
void check_is_whisper(const std::string& repository, const fs::path& config) {
  const ModelFile file(config);
  const std::string type = read_json_object(file, file.bytes(), [](const nlohmann::json& json) {
    return json.value("model_type", "whisper");
  });
  if (type != "whisper") reject(repository, "is a {} model, not Whisper", quote(type));
}

fs::path fetch_repository(const std::string& repository, const HubOptions& options) {
  const fs::path root = options.cache_dir.empty() ? standard_cache_dir() : options.cache_dir;
  const RepositoryCache cache(root, repository);
  if (const std::optional<fs::path> cached = cache.main_snapshot()) {
    const auto is_cached = [&](const std::string& file) { return fs::exists(*cached / file); };
    if (!find_missing(*cached, is_cached)) return *cached;
  }

  Settings settings = read_settings();
  if (settings.offline || options.offline) {
    fail(ErrorKind::network, "{}: is not in the cache at {}, and {} forbids downloading it",
         repository, root.string(),
         options.offline ? "the caller" : "HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE");
  }
  Downloader downloader(repository, cache, std::move(settings), options);
  fs::path snapshot = cache.snapshot(downloader.commit());
  const auto fetch = [&](const std::string& file) { return downloader.fetch(file); };
  if (fetch("config.json")) check_is_whisper(repository, snapshot / "config.json");
  if (const std::optional<std::string> missing = find_missing(snapshot, fetch)) {
    fail(ErrorKind::model, "{}: the repository has no {}", repository, *missing);
  }
  cache.set_main(downloader.commit());
  return snapshot;
}

fs::path fetch(const std::string& name, const HubOptions& options) {
  const std::optional<std::string> known = repository_of(name);
  fs::path path = name;
  std::error_code absent;
  // Some unrelated folder called `base` must not hide the model of that name.
  if (fs::exists(known ? path / "config.json" : path, absent)) return path;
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
