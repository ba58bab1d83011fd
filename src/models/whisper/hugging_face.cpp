// A folder as the transformers library saves it.
#include <algorithm>
#include <array>

#include "models/whisper/stored_model.h"
#include "models/whisper/tokenizer.h"
#include "models/whisper/vocabulary_files.h"
#include "text/languages.h"
#include "weights/json_file.h"
#include "weights/model_folder.h"

namespace melisma::whisper {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr std::string_view kEmbedding = "decoder.embed_tokens.weight";

/// True for a broken link too, so that opening it says what is wrong.
bool has(const fs::path& folder, std::string_view name) {
  std::error_code error;
  return fs::exists(fs::symlink_status(folder / name, error));
}

int json_number(const ModelFile& file, const json& value, std::string_view label) {
  return small_number(file, whole_number(file, value, label), label);
}

void check_architecture(const ModelFile& file, const json& config) {
  const std::string type = config.value("model_type", "whisper");
  if (type != "whisper") reject(file.name(), "a {} model, not Whisper or Parakeet", quote(type));
  for (const json& name : member(config, "architectures")) {
    if (name == "WhisperForAudioClassification" || name == "WhisperForCausalLM") {
      reject(file.name(), "a {} model, which has only half of Whisper", name.dump());
    }
  }
  if (config.value("activation_function", "gelu") != "gelu" ||
      config.value("scale_embedding", false)) {
    reject(file.name(), "activation_function must be gelu, and scale_embedding false");
  }
}

/// transformers takes `de`, `german` and `<|de|>`. What the vocabulary lacks counts as none.
std::optional<int> language_of(const json& value, const SpecialTokens& special) {
  if (!value.is_string() || !special.multilingual) return {};
  std::string name = value.get<std::string>();
  if (name.starts_with("<|") && name.ends_with("|>")) name = name.substr(2, name.size() - 4);
  const std::optional<int> language = find_language(name);
  return language < special.language_count ? language : std::nullopt;
}

void read_generation_config(const ModelFile& file, StoredModel& model) {
  read_json_object(file, file.bytes(), [&](const json& config) {
    constexpr const char* kKey = "alignment_heads";
    for (const json& pair : member(config, kKey)) {
      model.alignment_heads.push_back(
          {json_number(file, pair.at(0), kKey), json_number(file, pair.at(1), kKey)});
    }
    model.speciality = {
        language_of(member(config, "language"), SpecialTokens(model.shape.vocabulary)),
        member(config, "task") == "translate"};
  });
}

/// Keyed without the `model.` that names have unless a bare WhisperModel was saved.
StoredTensors read_tensors(const fs::path& folder) {
  constexpr std::string_view kPrefix = "model.";
  StoredTensors tensors;
  for (auto& [name, tensor] : read_folder_tensors(folder)) {
    tensors.emplace(name.substr(name.starts_with(kPrefix) ? kPrefix.size() : 0), std::move(tensor));
  }
  // The output projection is the token embedding. A file may hold either name, or both.
  if (const auto projection = tensors.find("proj_out.weight"); projection != tensors.end()) {
    const auto [embedding, added] = tensors.emplace(kEmbedding, projection->second);
    if (!added && !embedding->second.is_copy_of(projection->second)) {
      reject(folder.string(), "proj_out.weight differs from {}; Whisper ties the two", kEmbedding);
    }
  }
  return tensors;
}

std::string hugging_face_name(std::string name) {
  constexpr std::array<std::array<std::string_view, 2>, 16> kRenames = {{
      {".positional_embedding", ".embed_positions.weight"},
      {".token_embedding.", ".embed_tokens."},
      {".ln_post.", ".layer_norm."},
      {".ln.", ".layer_norm."},
      {".blocks.", ".layers."},
      {".attn.", ".self_attn."},
      {".attn_ln.", ".self_attn_layer_norm."},
      {".cross_attn.", ".encoder_attn."},
      {".cross_attn_ln.", ".encoder_attn_layer_norm."},
      {".query.", ".q_proj."},
      {".key.", ".k_proj."},
      {".value.", ".v_proj."},
      {".out.", ".out_proj."},
      {".mlp.0.", ".fc1."},
      {".mlp.2.", ".fc2."},
      {".mlp_ln.", ".final_layer_norm."},
  }};
  for (const auto& [from, to] : kRenames) {
    if (const size_t at = name.find(from); at != std::string::npos) {
      name.replace(at, from.size(), to);
    }
  }
  return name;
}

}  // namespace

ModelShape read_config(const ModelFile& file) {
  return read_json_object(file, file.bytes(), [&](const json& config) {
    check_architecture(file, config);
    const auto number = [&](const char* key) { return json_number(file, config.at(key), key); };
    const ModelShape shape = {.mels = number("num_mel_bins"),
                              .width = number("d_model"),
                              .encoder_layers = number("encoder_layers"),
                              .decoder_layers = number("decoder_layers"),
                              .encoder_hidden = number("encoder_ffn_dim"),
                              .decoder_hidden = number("decoder_ffn_dim"),
                              .audio_positions = number("max_source_positions"),
                              .text_positions = number("max_target_positions"),
                              .vocabulary = number("vocab_size")};
    check_shape(file.name(), shape, number("encoder_attention_heads"),
                number("decoder_attention_heads"));
    return shape;
  });
}

void check_config(const ModelFile& file) {
  read_config(file);
  refuse_quantised(file);
}

StoredModel read_hugging_face_folder(const fs::path& folder) {
  require_weights(folder);
  StoredModel model;
  model.shape = read_config(ModelFile(folder / kConfigFile));
  if (has(folder, kGenerationFile))
    read_generation_config(ModelFile(folder / kGenerationFile), model);
  model.tensors = read_tensors(folder);
  model.stored_name = hugging_face_name;

  const bool has_tokenizer = has(folder, kTokenizerFile);
  if (!has_tokenizer && !has(folder, kVocabularyFile)) {
    reject(folder.string(), "has no tokenizer.json or vocab.json; fetch_model supplies one");
  }
  model.text_tokens =
      [file = ModelFile(folder / (has_tokenizer ? kTokenizerFile : kVocabularyFile)),
       format = has_tokenizer ? VocabularyFormat::tokenizer_json : VocabularyFormat::vocab_json,
       count = SpecialTokens(model.shape.vocabulary).end] {
        return read_vocabulary(file, format, count);
      };
  return model;
}

}  // namespace melisma::whisper
