// Speech, times and languages as the pieces of a line.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "text/languages.h"
#include "text/writers.h"

namespace melisma {
namespace {

constexpr auto kWideLineBreaks = std::to_array<std::string_view>({"\u0085", "\u2028", "\u2029"});

// SRT and TSV have no escapes: FFmpeg and the players built on it show `&lt;` as four characters.
// So markup is broken up by a character that has no width and allows no line break.
constexpr std::string_view kWordJoiner = "\u2060";

// Whether a semicolon after `text` would complete something like `&amp;` or `&#60;`.
bool ends_in_entity_name(std::string_view text) {
  const size_t before =
      text.find_last_not_of("#0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz");
  return before != std::string_view::npos && text[before] == '&';
}

}  // namespace

int64_t count_code_points(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

std::string on_one_line(std::string_view bytes) {
  const std::string valid = replace_invalid_utf8(bytes);
  std::string_view text = valid;
  std::string line;
  while (!text.empty()) {
    const bool control = static_cast<unsigned char>(text[0]) < ' ' && text[0] != '\t';
    size_t replaced = control ? 1 : 0;
    for (const std::string_view line_break : kWideLineBreaks) {
      if (text.starts_with(line_break)) replaced = line_break.size();
    }
    line += replaced > 0 ? ' ' : text[0];
    text.remove_prefix(std::max<size_t>(replaced, 1));
  }
  return line;
}

std::string tidy(std::string_view text) { return std::string(strip(on_one_line(text))); }

std::string label_of(const std::string& speaker) {
  return speaker.empty() ? "" : tidy(speaker) + ": ";
}

void append_vtt_text(std::string& out, std::string_view text) {
  for (const char byte : text) {
    if (byte == '&') {
      out += "&amp;";
    } else if (byte == '<') {
      out += "&lt;";
    } else if (byte == '>') {  // Not only in an arrow: FFmpeg drops a bare one.
      out += "&gt;";
    } else {
      out += byte;
    }
  }
}

void append_srt_text(std::string& out, std::string_view text) {
  for (const char byte : text) {
    if ((byte == '>' && out.ends_with("--")) || (byte == ';' && ends_in_entity_name(out))) {
      out += kWordJoiner;
    }
    out += byte;
    // Players also obey HTML tags, and ASS and MicroDVD codes such as `{\an8}`, `{y:i}` and `\N`.
    if (byte == '<' || byte == '{' || byte == '\\') out += kWordJoiner;
  }
}

void append_lrc_text(std::string& out, std::string_view text) {
  for (const char byte : text) {
    if (byte >= '0' && byte <= '9' && (out.ends_with('[') || out.ends_with('<')))
      out += kWordJoiner;
    out += byte;
  }
}

void append_ass_text(std::string& out, std::string_view text) {
  for (const char byte : text) {
    if (byte == '{' || byte == '}')
      out += '\\';  // libass's escape. Others hide what is between them.
    out += byte;
    if (byte == '\\') out += kWordJoiner;
  }
}

void append_tsv_field(std::string& out, std::string_view text) {
  // At the start of a field these open a quotation in CSV readers, or a formula in spreadsheets.
  if (text.find_first_of("\"=+-@") == 0) out += kWordJoiner;
  for (const char byte : text) out += byte == '\t' ? ' ' : byte;
}

std::vector<std::string> language_codes() {
  std::vector<std::string> codes;
  codes.reserve(kLanguages.size());
  for (const Language& language : kLanguages) codes.emplace_back(language.code);
  return codes;
}

std::optional<std::string> language_code(std::string_view language) {
  const std::optional<int> index = find_language(language);
  return index ? std::optional(std::string(kLanguages.at(*index).code)) : std::nullopt;
}

std::optional<std::string> language_name(std::string_view language) {
  const std::optional<int> index = find_language(language);
  return index ? std::optional(std::string(kLanguages.at(*index).name)) : std::nullopt;
}

std::vector<std::string> spoken_languages(const Transcript& transcript) {
  std::vector<std::string> codes;
  if (!transcript.language.empty()) codes.push_back(transcript.language);
  for (const Segment& segment : transcript.segments) {
    const std::string& code = segment.language;
    if (!code.empty() && std::ranges::count(codes, code) == 0) codes.push_back(code);
  }
  return codes;
}

int64_t to_milliseconds(double seconds) { return std::llrint(seconds * 1000); }

std::string format_time(int64_t milliseconds, char decimal_mark) {
  const int64_t seconds = milliseconds / 1000;
  return fmt::format("{:02}:{:02}:{:02}{}{:03}", seconds / 3600, seconds / 60 % 60, seconds % 60,
                     decimal_mark, milliseconds % 1000);
}

std::string format_lrc_time(int64_t milliseconds) {
  return fmt::format("{:02}:{:02}.{:02}", milliseconds / 60'000, milliseconds / 1000 % 60,
                     milliseconds / 10 % 100);
}

std::string clock_time(double seconds) { return format_time(to_milliseconds(seconds)); }

}  // namespace melisma
