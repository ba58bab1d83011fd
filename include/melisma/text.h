// For showing a transcript: its text, its times and its languages. Text is UTF-8.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "melisma/export.h"
#include "melisma/transcript.h"

namespace melisma {

/// Without the leading, or leading and trailing, characters that Python counts as whitespace.
MELISMA_EXPORT std::string_view strip_start(std::string_view text);
MELISMA_EXPORT std::string_view strip(std::string_view text);

/// With U+FFFD for each maximal invalid subsequence, which is Python's rule.
MELISMA_EXPORT std::string replace_invalid_utf8(std::string_view bytes);

/// With a space for each line break of any kind, and for each control character but the tab.
/// The result is valid UTF-8 whatever the bytes.
MELISMA_EXPORT std::string on_one_line(std::string_view bytes);

/// The longest end of a line that takes at most so many columns of a terminal.
MELISMA_EXPORT std::string_view last_columns(std::string_view line, size_t columns);

/// `HH:MM:SS.mmm`, rounded as in subtitles.
MELISMA_EXPORT std::string clock_time(double seconds);

/// The codes of every language that some model knows.
MELISMA_EXPORT std::vector<std::string> language_codes();
/// The code of a language that is given as a code, a tag such as `pt-BR` or an English name.
MELISMA_EXPORT std::optional<std::string> language_code(std::string_view language);
/// Its English name, in lower case.
MELISMA_EXPORT std::optional<std::string> language_name(std::string_view language);

/// The codes of the languages that are spoken: the transcript's, then the others as they come.
MELISMA_EXPORT std::vector<std::string> spoken_languages(const Transcript& transcript);

}  // namespace melisma
