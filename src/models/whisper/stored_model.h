// What the reader of each format hands to Checkpoint.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "models/whisper/checkpoint.h"
#include "weights/stored_tensor.h"

namespace melisma::whisper {

inline constexpr const char* kGenerationFile = "generation_config.json";

struct StoredModel {
  ModelShape shape;
  StoredTensors tensors;
  /// From a tensor's name in openai/whisper to its key in `tensors`.
  std::function<std::string(const std::string&)> stored_name = std::identity();
  std::function<std::vector<std::string>()> text_tokens;
  std::vector<AlignmentHead> alignment_heads;  ///< As the files give them, unchecked.
  Speciality speciality;
};

StoredModel read_hugging_face_folder(const std::filesystem::path& folder);
/// Reads config.json, and throws unless it describes a Whisper model that can be run.
ModelShape read_config(const ModelFile& file);
/// As read_config, and refuses quantised weights too.
void check_config(const ModelFile& file);

StoredModel read_single_file(const ModelFile& file);

/// Throws unless a number from the file fits.
int small_number(const ModelFile& file, int64_t number, std::string_view label);
/// Throws unless the shape is within the limits that Checkpoint::shape promises.
void check_shape(std::string_view file, const ModelShape& shape, int encoder_heads,
                 int decoder_heads);

}  // namespace melisma::whisper
