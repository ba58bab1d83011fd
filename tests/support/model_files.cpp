#include "support/model_files.h"

#include <fmt/format.h>

#include <cstring>
#include <fstream>

#include "core/half.h"
#include "melisma/ops.h"

namespace melisma::test {
namespace {

template <class T>
std::string encode_as(std::span<const float> values) {
  std::string bytes(values.size() * sizeof(T), '\0');
  for (size_t i = 0; i < values.size(); ++i) {
    const T value = from_float<T>(values[i]);
    std::memcpy(&bytes[i * sizeof(T)], &value, sizeof(T));
  }
  return bytes;
}

/// A byte in GPT-2's alphabet, as it may stand in a JSON string.
std::string spell(int byte) {
  if (byte >= 'a' && byte <= 'z') return {static_cast<char>(byte)};
  int character = byte;
  if (byte <= 32) character = 256 + byte;
  if (byte >= 127 && byte <= 160) character = 289 + (byte - 127);
  if (byte == 173) character = 323;
  return fmt::format("\\u{:04x}", character);
}

std::string numbers(std::initializer_list<int64_t> values) {
  std::string bytes;
  for (const int64_t value : values) bytes += bytes_of(static_cast<int32_t>(value));
  return bytes;
}

}  // namespace

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  std::ofstream file(path, std::ios::binary);
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file << bytes << std::flush;
}

std::string encode_floats(std::span<const float> values, DType dtype) {
  if (dtype == DType::f32) return encode_as<float>(values);
  return dtype == DType::f16 ? encode_as<Half>(values) : encode_as<BFloat>(values);
}

std::string safetensors_file(std::span<const NamedTensor> tensors, int misalignment) {
  std::string header = R"({"__metadata__":{"format":"pt"})";
  size_t size = 0;
  for (const auto& [name, shape, dtype, bytes] : tensors) {
    const char* type = dtype == DType::f32 ? "F32" : dtype == DType::f16 ? "F16" : "BF16";
    header += fmt::format(R"(,"{}":{{"dtype":"{}","shape":{},"data_offsets":[{},{}]}})", name, type,
                          to_string(shape), size, size + bytes.size());
    size += bytes.size();
  }
  header += '}';
  header.append(8 - header.size() % 8 + misalignment, ' ');
  std::string file = bytes_of(uint64_t{header.size()}) + header;
  file.reserve(file.size() + size);
  for (const NamedTensor& tensor : tensors) file += tensor.bytes;
  return file;
}

std::string config_json(const ModelShape& shape) {
  const int64_t heads = shape.width / whisper::kHeadSize;
  return fmt::format(
      R"({{"model_type": "whisper", "num_mel_bins": {}, "d_model": {}, "vocab_size": {},
"encoder_layers": {}, "encoder_attention_heads": {}, "encoder_ffn_dim": {},
"decoder_layers": {}, "decoder_attention_heads": {}, "decoder_ffn_dim": {},
"max_source_positions": {}, "max_target_positions": {}}})",
      shape.mels, shape.width, shape.vocabulary, shape.encoder_layers, heads, shape.encoder_hidden,
      shape.decoder_layers, heads, shape.decoder_hidden, shape.audio_positions,
      shape.text_positions);
}

std::string vocab_json(const std::vector<std::string>& tokens) {
  std::string text = "{";
  for (size_t id = 0; id < tokens.size(); ++id) {
    text += '"';
    for (const uint8_t byte : tokens[id]) text += spell(byte);
    text += fmt::format("\":{},", id);
  }
  return text + fmt::format(R"("<|endoftext|>":{}}})", tokens.size());
}

std::string ggml_header(const ModelShape& shape, int32_t file_type,
                        const std::vector<std::string>& tokens) {
  constexpr int kBins = 201;
  const int64_t heads = shape.width / whisper::kHeadSize;
  std::string bytes =
      "lmgg" + numbers({shape.vocabulary, shape.audio_positions, shape.width, heads,
                        shape.encoder_layers, shape.text_positions, shape.width, heads,
                        shape.decoder_layers, shape.mels, file_type, shape.mels, kBins});
  bytes.append(sizeof(float) * shape.mels * kBins, '\0');
  bytes += numbers({std::ssize(tokens)});
  for (const std::string& token : tokens) bytes += numbers({std::ssize(token)}) + token;
  return bytes;
}

std::string ggml_tensor(const std::string& name, const Shape& shape, int32_t type,
                        std::string_view bytes) {
  std::string record = numbers({shape.rank(), std::ssize(name), type});
  for (int axis = shape.rank() - 1; axis >= 0; --axis) record += numbers({shape[axis]});
  return record.append(name).append(bytes);
}

}  // namespace melisma::test
