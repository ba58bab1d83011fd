#include "models/whisper/vocabulary_files.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <utility>

namespace melisma::whisper {
namespace {

/// GPT-2 spells a byte as one visible character: itself where it is one, and otherwise the next
/// free code point from U+0100. By code point; -1 where it spells no byte.
constexpr auto kByteOfCharacter = [] {
  std::array<int16_t, 256 + 68> bytes{};
  int next_free = 256;
  for (int16_t byte = 0; byte < 256; ++byte) {
    const bool visible = (byte > 32 && byte < 127) || (byte > 160 && byte != 173);
    bytes[byte] = -1;
    bytes[visible ? byte : next_free++] = byte;
  }
  return bytes;
}();

/// Takes `"spelling": id` pairs as the parser meets them, and stops it after the last. No tree is
/// built, and the merges that follow are never read.
class VocabularyReader final : public nlohmann::json::json_sax_t {
 public:
  VocabularyReader(const ModelFile& file, VocabularyFormat format, int count)
      : file_(file), tokens_(count), seen_(count) {
    if (format == VocabularyFormat::tokenizer_json) route_ = {"", "model", "vocab"};
  }

  std::vector<std::string> finish() && {
    const auto missing = std::ranges::find(seen_, char{0});
    if (missing != seen_.end()) {
      reject(file_.name(), "not this model's vocabulary: it has no token {}",
             missing - seen_.begin());
    }
    return std::move(tokens_);
  }

  bool start_object(size_t) override {
    if (depth_ == matched_ && matched_ < route_.size() && key_ == route_[matched_]) ++matched_;
    ++depth_;
    return true;
  }
  bool end_object() override { return depth_-- > matched_; }
  bool start_array(size_t) override { return ++depth_ > 1; }
  bool end_array() override { return --depth_ > 0; }
  bool key(std::string& key) override {
    key_.swap(key);
    return true;
  }
  bool number_unsigned(uint64_t id) override {
    if (depth_ == route_.size() && matched_ == depth_) add(id);
    return true;
  }
  bool parse_error(size_t byte, const std::string&, const nlohmann::json::exception&) override {
    reject(file_.name(), "damaged JSON at byte {}", byte);
  }

  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(int64_t) override { return true; }
  bool number_float(double, const std::string&) override { return true; }
  bool string(std::string&) override { return true; }
  bool binary(nlohmann::json::binary_t&) override { return true; }

 private:
  void add(uint64_t id) {
    if (key_ == "<|endoftext|>" && id != tokens_.size()) {
      reject(file_.name(), "not this model's vocabulary: text ends at token {}, not {}", id,
             tokens_.size());
    }
    if (id >= tokens_.size()) return;
    if (std::exchange(seen_[id], 1)) reject(file_.name(), "token {} is given twice", id);
    // The parser has checked the UTF-8. The lead byte of a longer character lands past the table.
    for (size_t i = 0; i < key_.size(); ++i) {
      size_t character = static_cast<uint8_t>(key_[i]);
      if (character >= 0x80) character = (character - 0xC0) * 64 + (key_[++i] & 0x3F);
      if (character >= kByteOfCharacter.size() || kByteOfCharacter[character] < 0) {
        reject(file_.name(), "token {}, {}, is not spelled in the byte alphabet", id, quote(key_));
      }
      tokens_[id] += static_cast<char>(kByteOfCharacter[character]);
    }
  }

  const ModelFile& file_;
  std::vector<std::string_view> route_ = {""};  ///< The keys of the objects around the pairs.
  size_t depth_ = 0;                            ///< Open objects and arrays.
  size_t matched_ = 0;                          ///< How many of those are on the route.
  std::string key_;
  std::vector<std::string> tokens_;
  std::vector<char> seen_;
};

}  // namespace

std::vector<std::string> read_vocabulary(const ModelFile& file, VocabularyFormat format,
                                         int count) {
  require_at_most(file, 32 << 20);
  VocabularyReader reader(file, format, count);
  nlohmann::json::sax_parse(file.bytes(), &reader);
  std::vector<std::string> tokens = std::move(reader).finish();
  require_byte_tokens(file.name(), tokens);
  return tokens;
}

void require_byte_tokens(std::string_view file, const std::vector<std::string>& tokens) {
  std::array<bool, 256> present{};
  for (const std::string& token : tokens) {
    if (token.size() == 1) present[static_cast<uint8_t>(token[0])] = true;
  }
  const auto* missing = std::ranges::find(present, false);
  if (missing != present.end()) {
    reject(file, "the vocabulary has no token for byte {}", missing - present.begin());
  }
}

}  // namespace melisma::whisper
