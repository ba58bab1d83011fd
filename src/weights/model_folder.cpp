#include "weights/model_folder.h"

#include <array>

#include "weights/json_file.h"
#include "weights/pytorch.h"
#include "weights/safetensors.h"

namespace melisma {

namespace fs = std::filesystem;

HasFile files_in(const fs::path& folder) {
  return [folder](const std::string& file) {
    std::error_code unreadable;
    return fs::exists(folder / file, unreadable);
  };
}

std::optional<std::string> find_weights(const HasFile& has) {
  for (const char* name : {"model.safetensors", "model.safetensors.index.json", "pytorch_model.bin",
                           "pytorch_model.bin.index.json"}) {
    if (has(name)) return name;
  }
  return {};
}

std::set<std::string> weight_files(const fs::path& folder, const std::string& found) {
  return found.ends_with(".json") ? read_shard_names(ModelFile(folder / found)) : std::set{found};
}

void refuse_as_no_model(std::string_view source, const HasFile& has, std::string_view lack) {
  constexpr std::array<std::array<const char*, 2>, 2> kLookAlikes = {{
      {"model.bin", "a CTranslate2 (faster-whisper) model; use the one it was converted from"},
      {"adapter_config.json", "only a LoRA adapter; merge it into its base model and save that"},
  }};
  for (const auto& [name, contents] : kLookAlikes) {
    if (has(name)) reject(source, "holds {}", contents);
  }
  reject(source, "{}", lack);
}

void refuse_quantised(const ModelFile& config) {
  read_json_object(config, config.bytes(), [&](const nlohmann::json& object) {
    if (!member(object, "quantization_config").is_null()) {
      reject(config.name(), "the weights are quantised; use the model that they were made from");
    }
  });
}

std::string require_weights(const fs::path& folder) {
  // Counts a broken link too, so that opening it says what is wrong.
  const HasFile is_named = [&](const std::string& file) {
    std::error_code unreadable;
    return fs::exists(fs::symlink_status(folder / file, unreadable));
  };
  if (auto found = find_weights(files_in(folder))) return *found;
  if (auto found = find_weights(is_named)) return *found;
  refuse_as_no_model(folder.string(), is_named,
                     "not a model folder: it has no model.safetensors or pytorch_model.bin");
}

StoredTensors read_folder_tensors(const fs::path& folder) {
  const std::string found = require_weights(folder);
  StoredTensors tensors;
  for (const std::string& name : weight_files(folder, found)) {
    const ModelFile file(folder / name);
    tensors.merge(found.starts_with("pytorch") ? read_pytorch(file).tensors
                                               : read_safetensors(file));
  }
  return tensors;
}

fs::path tokenizer_beside(const fs::path& file) {
  return fs::path(file).replace_extension(kTokenizerFile);
}

}  // namespace melisma
