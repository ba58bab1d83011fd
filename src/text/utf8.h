// UTF-8 as Python treats it, for text that must come out as openai/whisper's does.
#pragma once

#include <string>
#include <string_view>

namespace melisma {

/// With U+FFFD for each maximal invalid subsequence.
std::string replace_invalid_utf8(std::string_view bytes);

/// Without the leading, or leading and trailing, characters that Python counts as whitespace.
std::string_view strip_start(std::string_view text);
std::string_view strip(std::string_view text);

}  // namespace melisma
