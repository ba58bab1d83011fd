#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/vocabulary.h"

namespace melisma::whisper {

/// The ids past the text tokens, which follow from the size of the vocabulary.
struct SpecialTokens {
  /// For a vocabulary of 51864, 51865 or 51866.
  explicit SpecialTokens(int vocabulary);

  bool multilingual;
  int32_t end;  ///< Text ids lie below it.
  int32_t start;
  int32_t first_language;  ///< Plus an index into kLanguages (text/languages.h).
  int32_t language_count;
  int32_t translate;
  int32_t transcribe;
  int32_t start_of_lm;
  int32_t start_of_previous;
  int32_t no_speech;
  int32_t no_timestamps;
  int32_t first_timestamp;  ///< Plus one for each 20 ms.
};

/// Whisper's byte-level byte-pair encoding.
class Tokenizer final : public Vocabulary {
 public:
  /// `text_tokens` holds the bytes of each id below SpecialTokens(vocabulary).end.
  Tokenizer(std::vector<std::string> text_tokens, int vocabulary);
  Tokenizer(Tokenizer&&) noexcept;
  ~Tokenizer() override;

  const SpecialTokens& special() const { return special_; }

  int32_t text_tokens() const override { return special_.end; }
  /// `<|en|>` in the text is text.
  std::vector<int32_t> encode(std::string_view text) const override;
  /// The text as openai/whisper gives it: timestamps left out, other special tokens spelled as
  /// `<|en|>`, and invalid UTF-8 replaced by U+FFFD as Python replaces it.
  std::string decode(std::span<const int32_t> tokens) const override;
  const std::string& bytes_of(int32_t id) const override;

  /// Speaker tags, brackets, musical notes and the like, sorted.
  const std::vector<int32_t>& non_speech_tokens() const;

 private:
  struct Tables;

  SpecialTokens special_;
  std::unique_ptr<const Tables> tables_;
};

}  // namespace melisma::whisper
