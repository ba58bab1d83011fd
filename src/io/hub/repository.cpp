#include "io/hub/repository.h"

#include <algorithm>

#include "io/hub/downloader.h"
#include "io/hub/names.h"
#include "models/whisper/stored_model.h"
#include "models/whisper/tokenizer.h"
#include "weights/json_file.h"
#include "weights/safetensors.h"

namespace melisma::hub {
namespace {

namespace fs = std::filesystem;
using HasFile = std::function<bool(const std::string&)>;

constexpr const char* kConfig = "config.json";
constexpr const char* kGeneration = "generation_config.json";
constexpr const char* kTokenizer = "tokenizer.json";
constexpr const char* kVocabulary = "vocab.json";
constexpr const char* kWeights = "model.safetensors";
constexpr const char* kIndex = "model.safetensors.index.json";

fs::path cache_root(const HubOptions& options) {
  return options.cache_dir.empty() ? standard_cache_dir() : options.cache_dir;
}

HasFile files_of(const fs::path& folder) {
  return [folder](const std::string& file) {
    std::error_code unreadable;
    return fs::exists(folder / file, unreadable);
  };
}

bool has_tokenizer(const HasFile& has) { return has(kTokenizer) || has(kVocabulary); }
bool has_weights(const HasFile& has) { return has(kWeights) || has(kIndex); }

/// Asks `has` for each file of the weights, and names the first that is lacking.
std::optional<std::string> missing_weights(const fs::path& snapshot, const HasFile& has) {
  if (has(kWeights)) return {};
  if (!has(kIndex)) return kWeights;
  const ModelFile index(snapshot / kIndex);
  for (const std::string& shard : read_shard_names(index)) {
    if (!is_safe_name(shard)) reject(index.name(), "shard {} cannot be downloaded", quote(shard));
    if (!has(shard)) return shard;
  }
  return {};
}

bool is_complete(const RepositoryCache& cache, const fs::path& snapshot) {
  const HasFile has = files_of(snapshot);
  const std::string commit = snapshot.filename();
  // Another program may have left out a tokenizer that the repository has.
  const bool never_had_tokenizer =
      cache.is_absent(commit, kTokenizer) && cache.is_absent(commit, kVocabulary);
  return has(kConfig) && (has_tokenizer(has) || never_had_tokenizer) &&
         !missing_weights(snapshot, has);
}

Downloader connect(const std::string& repository, const RepositoryCache& cache,
                   const HubOptions& options) {
  Settings settings = read_settings();
  if (settings.offline || options.offline) {
    fail(ErrorKind::network, "{}: is not in the cache at {}, and {} forbids downloading it",
         repository, cache_root(options).string(),
         options.offline ? "the caller" : "HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE");
  }
  return {repository, cache, std::move(settings), options};
}

/// Spares the user the download of weights that would be refused.
void check_is_usable(const std::string& repository, const ModelFile& config,
                     const HasFile& exists) {
  read_json_object(config, config.bytes(), [&](const nlohmann::json& json) {
    const std::string type = json.value("model_type", "whisper");
    if (type != "whisper") reject(repository, "is a {} model, not Whisper", quote(type));
    if (!member(json, "quantization_config").is_null()) {
      reject(repository, "has quantised weights; use the model that they were made from");
    }
  });
  if (!has_weights(exists)) {
    whisper::refuse_look_alikes(repository, exists);
    reject(repository, "the repository has no {}", kWeights);
  }
  whisper::read_config(config);
}

struct StockVocabulary {
  RepositoryCache cache;
  fs::path file;
};

/// Whisper has two sets of text tokens, so any cached model of the same kind will do.
StockVocabulary fetch_stock_vocabulary(const fs::path& folder, const HubOptions& options) {
  const bool multilingual =
      whisper::SpecialTokens(whisper::read_config(ModelFile(folder / kConfig)).vocabulary)
          .multilingual;
  const auto repository = [&](const char* size) {
    return fmt::format("openai/whisper-{}{}", size, multilingual ? "" : ".en");
  };
  for (const char* size : {"tiny", "base", "small", "medium", "large-v3", "large-v3-turbo"}) {
    const RepositoryCache cache(cache_root(options), repository(size));
    const std::optional<fs::path> cached = cache.main_snapshot();
    if (cached && fs::exists(*cached / kTokenizer)) return {cache, *cached / kTokenizer};
  }
  const RepositoryCache cache(cache_root(options), repository("tiny"));
  try {
    Downloader downloader = connect(repository("tiny"), cache, options);
    if (!downloader.fetch(kTokenizer)) reject(repository("tiny"), "has no {}", kTokenizer);
    cache.set_main(downloader.commit());
    return {cache, cache.snapshot(downloader.commit()) / kTokenizer};
  } catch (const Error& error) {
    fail(error.kind(), "{}: has no {} or {}, and openai's cannot be fetched: {}", folder.string(),
         kTokenizer, kVocabulary, error.what());
  }
}

fs::path download(const std::string& repository, const RepositoryCache& cache,
                  const HubOptions& options) {
  Downloader downloader = connect(repository, cache, options);
  fs::path snapshot = cache.snapshot(downloader.commit());
  const HasFile fetch = [&](const std::string& file) { return downloader.fetch(file); };
  fetch(kConfig);
  check_is_usable(repository, ModelFile(snapshot / kConfig),
                  [&](const std::string& file) { return downloader.exists(file); });
  // The weights come last, so a snapshot that has them was offered the optional files too.
  fetch(kGeneration);
  if (!has_tokenizer(fetch)) fetch_stock_vocabulary(snapshot, options);
  if (const std::optional<std::string> missing = missing_weights(snapshot, fetch)) {
    reject(repository, "the repository has no {}", *missing);
  }
  cache.set_main(downloader.commit());
  return snapshot;
}

fs::path join_with_stock_vocabulary(const fs::path& folder, const std::string& label,
                                    const HubOptions& options) {
  const StockVocabulary stock = fetch_stock_vocabulary(folder, options);
  std::vector<fs::path> files = {stock.file};
  for (const fs::path& file : fs::directory_iterator(folder)) {
    if (file.filename() != kTokenizer) files.push_back(file);  // It may be a broken link.
  }
  std::ranges::sort(files);
  return stock.cache.gather(files, label);
}

}  // namespace

fs::path fetch_repository(const std::string& repository, const HubOptions& options) {
  const RepositoryCache cache(cache_root(options), repository);
  const std::optional<fs::path> cached = cache.main_snapshot();
  fs::path snapshot =
      cached && is_complete(cache, *cached) ? *cached : download(repository, cache, options);
  if (has_tokenizer(files_of(snapshot))) return snapshot;
  return join_with_stock_vocabulary(snapshot, repository, options);
}

fs::path with_vocabulary(const fs::path& path, const HubOptions& options) {
  const HasFile has = files_of(path);
  if (has_tokenizer(has) || !has(kConfig) || !has_weights(has)) return path;
  const fs::path folder = fs::canonical(path);
  return join_with_stock_vocabulary(folder, folder.filename(), options);
}

}  // namespace melisma::hub
