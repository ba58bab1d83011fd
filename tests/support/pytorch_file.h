// The bytes of PyTorch's files, for tests to write whole or damaged.
#pragma once

#include <fmt/format.h>

#include <string>
#include <utility>
#include <vector>

#include "support/model_files.h"

namespace melisma::test {

using Pairs = std::vector<std::pair<std::string, std::string>>;

/// Each of these gives the opcodes that leave one object on a pickle's stack.
namespace pickled {

inline std::string integer(int64_t value) { return "\x8A\x08" + bytes_of(value); }

inline std::string text(const std::string& value) {
  return 'X' + bytes_of(static_cast<uint32_t>(value.size())) + value;
}

inline std::string dictionary(const Pairs& items) {
  std::string opcodes = "}(";
  for (const auto& [key, value] : items) opcodes += text(key) + value;
  return opcodes + 'u';
}

inline std::string tuple(const Shape& numbers) {
  std::string opcodes = "(";
  for (const int64_t number : numbers) opcodes += integer(number);
  return opcodes + 't';
}

/// `type` is such as `Half`, and `storage` an index into those that pytorch_file is given.
inline std::string tensor(std::string_view type, size_t storage, int64_t offset, const Shape& shape,
                          const Shape& strides) {
  return fmt::format("ctorch._utils\n_rebuild_tensor_v2\n(({}ctorch\n{}Storage\n{}{}{}tQ{}{}{}{}tR",
                     text("storage"), type, text(std::to_string(storage)), text("cpu"), integer(0),
                     integer(offset), tuple(shape), tuple(strides),
                     "\x89"
                     "ccollections\nOrderedDict\n)R");
}

/// The `dims` of an openai/whisper checkpoint.
inline std::string dimensions(const ModelShape& shape) {
  Pairs items;
  for (const auto& [key, value] : {std::pair{"n_mels", shape.mels},
                                   {"n_vocab", shape.vocabulary},
                                   {"n_audio_ctx", shape.audio_positions},
                                   {"n_audio_state", shape.width},
                                   {"n_audio_head", shape.width / 64},
                                   {"n_audio_layer", shape.encoder_layers},
                                   {"n_text_ctx", shape.text_positions},
                                   {"n_text_state", shape.width},
                                   {"n_text_head", shape.width / 64},
                                   {"n_text_layer", shape.decoder_layers}}) {
    items.emplace_back(key, integer(value));
  }
  return dictionary(items);
}

}  // namespace pickled

/// An archive of (name, bytes) without checksums, which are optional in PyTorch too. The bytes are
/// stored as they are, whatever `method` says.
inline std::string zip_file(const Pairs& entries, uint16_t method = 0) {
  const auto u16 = [](size_t value) { return bytes_of(static_cast<uint16_t>(value)); };
  const auto u32 = [](size_t value) { return bytes_of(static_cast<uint32_t>(value)); };
  std::string file;
  std::string directory;
  for (const auto& [name, bytes] : entries) {
    const std::string header = u32(20) + u16(method) + u32(0) + u32(0) + u32(bytes.size()) +
                               u32(bytes.size()) + u16(name.size()) + u16(0);
    directory += fmt::format("PK\1\2{}{}{}{}{}", u16(20), header, std::string(10, '\0'),
                             u32(file.size()), name);
    file.append("PK\3\4").append(header).append(name).append(bytes);
  }
  const std::string end = "PK\5\6" + u32(0) + u16(entries.size()) + u16(entries.size()) +
                          u32(directory.size()) + u32(file.size()) + u16(0);
  return std::move(file) + directory + end;
}

inline std::string pytorch_file(const std::string& object, std::vector<std::string> storages = {}) {
  Pairs entries = {{"archive/data.pkl", "\x80\x02" + object + '.'}};
  for (size_t key = 0; key < storages.size(); ++key) {
    entries.emplace_back(fmt::format("archive/data/{}", key), std::move(storages[key]));
  }
  return zip_file(entries);
}

}  // namespace melisma::test
