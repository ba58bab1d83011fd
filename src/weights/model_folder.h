// Where a model in Hugging Face's layout keeps its parts, in a folder or in a repository.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <string>

#include "weights/stored_tensor.h"

namespace melisma {

inline constexpr const char* kConfigFile = "config.json";
inline constexpr const char* kTokenizerFile = "tokenizer.json";
inline constexpr const char* kVocabularyFile = "vocab.json";

/// Whether a folder or repository has a file of this name.
using HasFile = std::function<bool(const std::string&)>;
HasFile files_in(const std::filesystem::path& folder);

/// The file of weights, or the index of their shards: safetensors if there are any, else PyTorch's.
/// `has` is asked for no file after that one.
std::optional<std::string> find_weights(const HasFile& has);
/// The files that hold the tensors, given what find_weights found.
std::set<std::string> weight_files(const std::filesystem::path& folder, const std::string& found);
/// For a source without weights. Says what it holds instead if that can be told, or else `lack`.
[[noreturn]] void refuse_as_no_model(std::string_view source, const HasFile& has,
                                     std::string_view lack);

/// Throws for a config.json that says so of its weights, which spares their download.
void refuse_quantised(const ModelFile& config);

/// As find_weights, but throws if the folder has none.
std::string require_weights(const std::filesystem::path& folder);
/// The tensors of all its shards.
StoredTensors read_folder_tensors(const std::filesystem::path& folder);

/// The tokenizer.json of a model that is one file without a vocabulary: `a.tokenizer.json` beside
/// `a.pt`.
std::filesystem::path tokenizer_beside(const std::filesystem::path& file);

}  // namespace melisma
