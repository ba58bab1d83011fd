// The files that a model needs, out of the cache or else from the hub.
#include "melisma/hub.h"

#include <fmt/ranges.h>

#include "core/fail.h"
#include "io/hub/downloader.h"
#include "io/hub/names.h"
#include "models/family.h"
#include "weights/model_folder.h"

namespace melisma::hub {
namespace {

namespace fs = std::filesystem;

bool has_tokenizer(const HasFile& has) { return has(kTokenizerFile) || has(kVocabularyFile); }

/// Asks `has` for each file of the weights, and names the first that is lacking.
std::optional<std::string> missing_weights(const fs::path& snapshot, const HasFile& has) {
  const std::optional<std::string> found = find_weights(has);
  if (!found) return "weights";
  for (const std::string& file : weight_files(snapshot, *found)) {
    if (!is_safe_name(file)) {
      reject((snapshot / *found).string(), "shard {} cannot be downloaded", quote(file));
    }
    if (!has(file)) return file;
  }
  return {};
}

bool is_complete(const RepositoryCache& cache, const fs::path& snapshot) {
  const HasFile has = files_in(snapshot);
  const std::string commit = snapshot.filename();
  // Another program may have left out a tokenizer that the repository has.
  const bool never_had_tokenizer =
      cache.is_absent(commit, kTokenizerFile) && cache.is_absent(commit, kVocabularyFile);
  return has(kConfigFile) && (has_tokenizer(has) || never_had_tokenizer) &&
         !missing_weights(snapshot, has);
}

Downloader connect(const std::string& repository, const RepositoryCache& cache,
                   const HubOptions& options) {
  return {repository, cache, online_settings(repository, options), options};
}

/// Another model's tokenizer.json.
struct LentVocabulary {
  RepositoryCache cache;
  fs::path file;
};

/// For a model that has no tokenizer files. None if it needs none, or its family knows of none.
std::optional<LentVocabulary> borrow_vocabulary(const fs::path& model, const HubOptions& options) {
  const auto find_lenders = family_of(model).vocabulary_lenders;
  const auto lenders = find_lenders ? find_lenders(model) : std::vector<std::string>();
  if (lenders.empty()) return {};
  for (const std::string& lender : lenders) {
    const RepositoryCache cache(cache_root(options), lender);
    const std::optional<fs::path> cached = cache.main_snapshot();
    if (cached && fs::exists(*cached / kTokenizerFile)) return {{cache, *cached / kTokenizerFile}};
  }
  const std::string& lender = lenders.front();
  const RepositoryCache cache(cache_root(options), lender);
  try {
    Downloader downloader = connect(lender, cache, options);
    if (!downloader.fetch(kTokenizerFile)) reject(lender, "has no {}", kTokenizerFile);
    cache.set_main(downloader.commit());
    return {{cache, cache.snapshot(downloader.commit()) / kTokenizerFile}};
  } catch (const Error& error) {
    fail(error.kind(), "{}: has no {}, and one cannot be fetched: {}", model.string(),
         kTokenizerFile, error.what());
  }
}

/// A folder without tokenizer files, as a trainer's checkpoint is, becomes a folder of links to its
/// files and to a borrowed tokenizer.
fs::path folder_with_vocabulary(const fs::path& folder, const std::string& label,
                                const HubOptions& options) {
  const std::optional<LentVocabulary> lent = borrow_vocabulary(folder, options);
  if (!lent) return folder;
  RepositoryCache::Links links;
  for (const fs::path& file : fs::directory_iterator(folder)) links[file.filename()] = file;
  links[kTokenizerFile] = lent->file;  // In place of a broken link, if there was one.
  return lent->cache.gather(links, label);
}

/// Likewise, a file without a vocabulary becomes a link, with one to a tokenizer beside it.
fs::path file_with_vocabulary(const fs::path& file, const HubOptions& options) {
  const std::optional<LentVocabulary> lent = borrow_vocabulary(file, options);
  if (!lent) return file;
  const fs::path name = file.filename();
  const RepositoryCache::Links links = {{name, fs::canonical(file)},
                                        {tokenizer_beside(name), lent->file}};
  return lent->cache.gather(links, "files") / name;
}

/// Whatever is not a model for another reason is left to Model::load, which says why.
fs::path use_path(const fs::path& path, const HubOptions& options) {
  if (fs::is_regular_file(path)) {
    std::error_code unreadable;
    const bool has_own = fs::exists(tokenizer_beside(path), unreadable);
    return has_own ? path : file_with_vocabulary(path, options);
  }
  const HasFile has = files_in(path);
  if (has_tokenizer(has) || !has(kConfigFile) || !find_weights(has)) return path;
  const fs::path folder = fs::canonical(path);
  return folder_with_vocabulary(folder, folder.filename(), options);
}

fs::path download(const std::string& repository, const RepositoryCache& cache,
                  const HubOptions& options) {
  Downloader downloader = connect(repository, cache, options);
  fs::path snapshot = cache.snapshot(downloader.commit());
  const HasFile exists = [&](const std::string& file) { return downloader.exists(file); };
  const HasFile fetch = [&](const std::string& file) { return downloader.fetch(file); };
  fetch(kConfigFile);
  if (!find_weights(exists)) {
    refuse_as_no_model(repository, exists,
                       "the repository has no model.safetensors or pytorch_model.bin");
  }
  const ModelFamily& family = family_of(snapshot);
  if (family.check_config) {
    const ModelFile config(snapshot / kConfigFile);
    family.check_config(ModelFile(fmt::format("{}: {}", repository, kConfigFile), config.bytes()));
  }
  // The weights come last, so a snapshot that has them was offered the optional files too.
  for (const std::string& file : family.optional_files) fetch(file);
  if (!has_tokenizer(fetch)) borrow_vocabulary(snapshot, options);
  if (const std::optional<std::string> missing = missing_weights(snapshot, fetch)) {
    reject(repository, "the repository has no {}", *missing);
  }
  cache.set_main(downloader.commit());
  return snapshot;
}

fs::path fetch_repository(const std::string& repository, const HubOptions& options) {
  const RepositoryCache cache(cache_root(options), repository);
  const std::optional<fs::path> cached = cache.main_snapshot();
  fs::path snapshot =
      cached && is_complete(cache, *cached) ? *cached : download(repository, cache, options);
  if (has_tokenizer(files_in(snapshot))) return snapshot;
  return folder_with_vocabulary(snapshot, repository, options);
}

fs::path fetch(const std::string& name, const HubOptions& options) {
  const std::optional<std::string> known = repository_of(name);
  const fs::path path = name;
  std::error_code absent;
  // Some unrelated folder called `base` must not hide the model of that name.
  if (fs::exists(known ? path / kConfigFile : path, absent)) return use_path(path, options);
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
       "unknown model '{}': give a path, a Hugging Face repository as owner/name, or one of {}",
       name, fmt::join(model_names(), ", "));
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
