// A family of models is a folder here that defines `ModelFamily family()` in a namespace of its
// name, and a line in families.inc; docs/design.md has the recipe.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "models/recogniser.h"

namespace melisma {

class ModelFile;

struct ShortName {
  std::string_view name;        ///< Such as `base`. No two families may share one.
  std::string_view repository;  ///< `owner/name`
};

struct ModelFamily {
  /// Whether a file or folder is of this family, by a glance at it. Of a repository that is being
  /// downloaded, the folder has only config.json. The last family is not asked: it takes whatever
  /// is left, and says what is wrong with it.
  bool (*claims)(const std::filesystem::path& path) = nullptr;
  /// Throws Error (model), naming the file.
  std::unique_ptr<Recogniser> (*load)(const Recogniser::Source& source) = nullptr;

  // The rest is for the hub, and any of it may be left out.

  std::vector<ShortName> short_names = {};
  /// For a repository that is known to hold a model in another format: the short name of that
  /// model. Any other result than one of short_names is ignored.
  std::string (*original_of)(std::string_view repository) = nullptr;
  /// Throws Error (model) for a config.json whose weights would be refused, to spare the download.
  void (*check_config)(const ModelFile& config) = nullptr;
  /// Downloaded if a repository has them, beside config.json, the vocabulary and the weights.
  std::vector<std::string> optional_files = {};
  /// For a file, or a folder without tokenizer files: the repositories whose tokenizer.json would
  /// do, or none if it needs none. The first is downloaded unless one of them is in the cache.
  std::vector<std::string> (*vocabulary_lenders)(const std::filesystem::path& path) = nullptr;
};

/// In the order of families.inc.
std::span<const ModelFamily> model_families();

/// The first that claims the path, or else the last.
const ModelFamily& family_of(const std::filesystem::path& path);

}  // namespace melisma
