#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace melisma {

/// A model's tokens as text, and back. Safe to use from several threads.
class Vocabulary {
 public:
  virtual ~Vocabulary() = default;

  /// The ids of text are those below this.
  virtual int32_t text_tokens() const = 0;
  /// Text tokens only. Throws Error for invalid UTF-8.
  virtual std::vector<int32_t> encode(std::string_view text) const = 0;
  /// Valid UTF-8, with U+FFFD for a character that the tokens leave unfinished. A word that follows
  /// another begins with its space.
  virtual std::string decode(std::span<const int32_t> tokens) const = 0;
  /// Of a text token. They may be only part of a character.
  virtual const std::string& bytes_of(int32_t id) const = 0;
  /// Whether only a space begins a word. If not, a token that is a mark begins one too.
  virtual bool marks_word_starts() const { return false; }
};

}  // namespace melisma
