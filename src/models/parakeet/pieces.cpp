#include "models/parakeet/pieces.h"

#include <algorithm>
#include <charconv>

#include "melisma/text.h"
#include "weights/json_file.h"

namespace melisma::parakeet {
namespace {

constexpr size_t kLongestPiece = 256;  // Bytes.

std::string text_of_piece(std::string piece) {
  if (piece.size() > 2 && piece.starts_with('<') && piece.ends_with('>')) {
    uint8_t byte = 0;  // Some vocabularies spell what they lack as `<0xC3>` and so on.
    const char* last = &piece.back();
    const bool is_byte = piece.size() == 6 && piece.starts_with("<0x") &&
                         std::from_chars(last - 2, last, byte, 16).ptr == last;
    return is_byte ? std::string(1, static_cast<char>(byte)) : "";
  }
  constexpr std::string_view kSpaceMark = "\u2581";
  for (size_t at = 0; (at = piece.find(kSpaceMark, at)) != std::string::npos;)
    piece.replace(at, kSpaceMark.size(), " ");
  return piece;
}

std::vector<std::string> read_pieces(const ModelFile& file, int64_t count) {
  return read_json_object(file, file.bytes(), [&](const nlohmann::json& tokenizer) {
    std::vector<std::string> texts(count);
    std::vector<bool> seen(count);
    const auto add = [&](const std::string& piece, int64_t id) {
      if (id < 0 || id >= count) return;
      if (seen[id]) reject(file.name(), "token {} is given twice", id);
      if (piece.size() > kLongestPiece)
        reject(file.name(), "token {} has over {} bytes", id, kLongestPiece);
      seen[id] = true;
      texts[id] = text_of_piece(piece);
    };
    // BPE gives each piece its id, and a unigram model lists them in order with their scores.
    const nlohmann::json& vocabulary = tokenizer.at("model").at("vocab");
    int64_t index = 0;
    for (const auto& [piece, value] : vocabulary.items()) {
      vocabulary.is_array() ? add(value.at(0).get_ref<const std::string&>(), index++)
                            : add(piece, whole_number(file, value, "a token's id"));
    }
    if (const auto missing = std::find(seen.begin(), seen.end(), false); missing != seen.end()) {
      reject(file.name(), "not this model's vocabulary: it has no token {}",
             missing - seen.begin());
    }
    return texts;
  });
}

}  // namespace

Pieces::Pieces(const ModelFile& file, int64_t count) : Pieces(read_pieces(file, count)) {}

Pieces::Pieces(std::vector<std::string> texts) : texts_(std::move(texts)) {
  for (int32_t id = 0; id < std::ssize(texts_); ++id) {
    ids_[texts_[id]] = id;  // A character's own piece comes after that of its byte.
    longest_ = std::max(longest_, texts_[id].size());
  }
}

std::vector<int32_t> Pieces::openings_of(std::string_view text) const {
  std::vector<int32_t> found;
  for (size_t size = 1; size <= std::min(longest_, text.size()); ++size) {
    if (const auto piece = ids_.find(std::string(text.substr(0, size))); piece != ids_.end())
      found.push_back(piece->second);
  }
  return found;
}

std::vector<int32_t> Pieces::encode(std::string_view text) const {
  if (replace_invalid_utf8(text) != text)
    fail(ErrorKind::invalid_argument, "text is not valid UTF-8");
  std::vector<int32_t> tokens;
  while (!text.empty()) {
    const std::vector<int32_t> openings = openings_of(text);
    if (!openings.empty()) tokens.push_back(openings.back());
    text.remove_prefix(openings.empty() ? 1 : texts_[openings.back()].size());
  }
  return tokens;
}

std::string Pieces::decode(std::span<const int32_t> tokens) const {
  std::string bytes;
  for (const int32_t token : tokens) bytes += bytes_of(token);
  return replace_invalid_utf8(bytes);
}

}  // namespace melisma::parakeet
