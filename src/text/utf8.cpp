// UTF-8 as Python treats it, for text that must come out as openai/whisper's does.
#include <unicode/uchar.h>
#include <unicode/unistr.h>
#include <unicode/utf8.h>

#include <algorithm>

#include "melisma/text.h"

namespace melisma {
namespace {

// These give the bytes of one character of whitespace at an end of the text, or 0. u_isspace is
// Python's str.isspace: separators, and the controls that separate, U+001C to U+001F among them.

int32_t leading_space(std::string_view text) {
  const std::string_view head = text.substr(0, U8_MAX_LENGTH);
  if (head.empty()) return 0;
  int32_t end = 0;
  UChar32 code = 0;
  U8_NEXT_OR_FFFD(head.data(), end, std::ssize(head), code);
  return u_isspace(code) ? end : 0;
}

int32_t trailing_space(std::string_view text) {
  const auto size = static_cast<int32_t>(std::min<size_t>(text.size(), U8_MAX_LENGTH));
  if (size == 0) return 0;
  const auto* tail = reinterpret_cast<const uint8_t*>(text.data() + text.size() - size);
  int32_t begin = size;
  UChar32 code = 0;
  U8_PREV_OR_FFFD(tail, 0, begin, code);
  return u_isspace(code) ? size - begin : 0;
}

}  // namespace

std::string replace_invalid_utf8(std::string_view bytes) {
  std::string valid;
  icu::UnicodeString::fromUTF8(bytes).toUTF8String(valid);
  return valid;
}

std::string_view strip_start(std::string_view text) {
  while (const int32_t bytes = leading_space(text)) text.remove_prefix(bytes);
  return text;
}

std::string_view strip(std::string_view text) {
  while (const int32_t bytes = trailing_space(text)) text.remove_suffix(bytes);
  return strip_start(text);
}

}  // namespace melisma
