// The file is a u64 size, that many bytes of JSON that describe each tensor, and then their data.
#include "weights/safetensors.h"

#include <algorithm>
#include <optional>

#include "weights/json_file.h"

namespace melisma {
namespace {

std::optional<Encoding> encoding_of(std::string_view dtype) {
  if (dtype == "F32") return Encoding::f32;
  if (dtype == "F16") return Encoding::f16;
  if (dtype == "BF16") return Encoding::bf16;
  return {};
}

StoredTensor read_entry(const ModelFile& file, const std::string& name, const nlohmann::json& entry,
                        uint64_t data_start) {
  const auto dtype = entry.at("dtype").get<std::string>();
  const std::optional<Encoding> encoding = encoding_of(dtype);
  if (!encoding) return StoredTensor::of_unread_type(file, name, dtype);
  Shape shape;
  for (const nlohmann::json& extent : entry.at("shape")) {
    add_axis(shape, whole_number(file, extent, "shape"), file, name);
  }
  const int64_t begin = whole_number(file, entry.at("data_offsets").at(0), "data_offsets");
  const int64_t end = whole_number(file, entry.at("data_offsets").at(1), "data_offsets");
  if (begin >= 0 && end >= begin) {
    StoredTensor tensor(file, name, *encoding, shape, data_start + begin);
    if (std::ssize(tensor.bytes()) == end - begin) return tensor;
  }
  reject(file.name(), "tensor {} of shape {} does not match its offsets, {} to {}", quote(name),
         to_string(shape), begin, end);
}

}  // namespace

StoredTensors read_safetensors(const ModelFile& file) {
  constexpr size_t kHeaderStart = sizeof(uint64_t);
  const std::string_view bytes = file.bytes();
  if (bytes.size() <= kHeaderStart || bytes[kHeaderStart] != '{') {
    reject(file.name(), "not a safetensors file");
  }
  const auto header_size = read_unaligned<uint64_t>(bytes.data());
  if (header_size > bytes.size() - kHeaderStart) {
    reject(file.name(), "truncated: its {} bytes do not hold a header of {}", bytes.size(),
           header_size);
  }
  const std::string_view text = bytes.substr(kHeaderStart, header_size);
  return read_json_object(file, text, [&](const nlohmann::json& header) {
    StoredTensors tensors;
    for (const auto& [name, entry] : header.items()) {
      if (name == "__metadata__") continue;
      tensors.emplace(name, read_entry(file, name, entry, kHeaderStart + header_size));
    }
    return tensors;
  });
}

std::set<std::string> read_shard_names(const ModelFile& file) {
  return read_json_object(file, file.bytes(), [&](const nlohmann::json& index) {
    std::set<std::string> names;
    for (const nlohmann::json& value : index.at("weight_map")) {
      const auto name = value.get<std::string>();
      if (std::ranges::any_of(name, [](uint8_t byte) { return byte == '/' || byte < ' '; })) {
        reject(file.name(), "shard {} is not a file of this folder", quote(name));
      }
      names.insert(name);
    }
    return names;
  });
}

}  // namespace melisma
