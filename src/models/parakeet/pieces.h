#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "text/vocabulary.h"
#include "weights/model_file.h"

namespace melisma::parakeet {

/// A SentencePiece vocabulary, in which a word's first piece carries the space before it. Control
/// tokens, such as `<unk>`, have no text.
class Pieces final : public Vocabulary {
 public:
  /// From a tokenizer.json, which must have the ids below `count`.
  Pieces(const ModelFile& file, int64_t count);
  explicit Pieces(std::vector<std::string> texts);

  int32_t text_tokens() const override { return static_cast<int32_t>(texts_.size()); }
  const std::string& bytes_of(int32_t id) const override { return texts_.at(id); }
  bool marks_word_starts() const override { return true; }
  /// By the longest pieces that fit, which need not be the model's own choice. Characters that no
  /// piece has are left out.
  std::vector<int32_t> encode(std::string_view text) const override;
  std::string decode(std::span<const int32_t> tokens) const override;

  /// The pieces that `text` begins with, from the shortest.
  std::vector<int32_t> openings_of(std::string_view text) const;

 private:
  std::vector<std::string> texts_;
  std::unordered_map<std::string, int32_t> ids_;
  size_t longest_ = 0;  // Bytes.
};

}  // namespace melisma::parakeet
