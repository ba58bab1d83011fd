// The bytes of model files, for tests to write whole or damaged.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "models/whisper/checkpoint.h"

namespace melisma::test {

using namespace whisper;

void write_file(const std::filesystem::path& path, std::string_view bytes);

template <class T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

/// Little-endian values of a floating type.
std::string encode_floats(std::span<const float> values, DType dtype);

struct NamedTensor {
  std::string name;
  Shape shape;
  DType dtype;
  std::string bytes;
};

/// The data begins `misalignment` bytes past a multiple of 8.
std::string safetensors_file(std::span<const NamedTensor> tensors, int misalignment = 0);
std::string config_json(const ModelShape& shape);
/// The object that is vocab.json, and `model.vocab` in tokenizer.json.
std::string vocab_json(const std::vector<std::string>& tokens);

/// A whisper.cpp file up to its first tensor.
std::string ggml_header(const ModelShape& shape, int32_t file_type,
                        const std::vector<std::string>& tokens);
std::string ggml_tensor(const std::string& name, const Shape& shape, int32_t type,
                        std::string_view bytes);

}  // namespace melisma::test
