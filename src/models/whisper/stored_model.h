// What the reader of each format hands to Checkpoint.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "models/whisper/checkpoint.h"
#include "weights/stored_tensor.h"

namespace melisma::whisper {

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
/// For a folder or repository without safetensors weights: throws if `has` finds a file that shows
/// what it holds instead.
void refuse_look_alikes(std::string_view source,
                        const std::function<bool(const std::string&)>& has);

/// Whether the file begins as whisper.cpp's do.
bool is_ggml(const ModelFile& file);
StoredModel read_ggml(const ModelFile& file);

/// Throws unless the shape is within the limits that Checkpoint::shape promises.
void check_shape(std::string_view file, const ModelShape& shape, int encoder_heads,
                 int decoder_heads);

}  // namespace melisma::whisper
