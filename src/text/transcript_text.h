#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "melisma/transcript.h"
#include "text/utf8.h"

// Speech and times as the pieces of a line. Text is UTF-8.
namespace melisma {

int64_t count_code_points(std::string_view text);

/// With a space for each line break of any kind, and for each control character but the tab.
/// The result is valid UTF-8 whatever the bytes.
std::string on_one_line(std::string_view bytes);

/// Stripped, and on one line.
std::string tidy(std::string_view text);

/// These append one line of speech so that readers of the format see no markup in it, nor where
/// it meets what `out` ends with.
void append_vtt_text(std::string& out, std::string_view text);
void append_srt_text(std::string& out, std::string_view text);
void append_tsv_field(std::string& out, std::string_view text);

/// The codes of the languages that are spoken: the transcript's, then the others as they come.
std::vector<std::string> spoken_languages(const Transcript& transcript);

/// To the nearest, ties to even.
int64_t to_milliseconds(double seconds);

/// `HH:MM:SS.mmm`
std::string format_time(int64_t milliseconds, char decimal_mark = '.');

}  // namespace melisma
