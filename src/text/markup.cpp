#include "text/markup.h"

#include <unicode/unistr.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "melisma/text.h"
#include "text/letters.h"

namespace melisma {
namespace {

constexpr size_t kLongestTag = 512;
constexpr std::string_view kDigits = "0123456789";

/// At most `most` digits, or nothing.
std::optional<int> take_digits(std::string_view& text, size_t most) {
  const size_t count = std::min(text.find_first_not_of(kDigits), text.size());
  if (count == 0 || count > most) return {};
  int value = 0;
  std::from_chars(text.data(), text.data() + count, value);
  text.remove_prefix(count);
  return value;
}

/// The size of the tag that `text` begins with, or 0.
size_t tag_size(std::string_view text, std::string_view format) {
  text = text.substr(0, kLongestTag);
  if (format == "srt" && text.starts_with("{\\")) return text.find('}') + 1;
  const size_t size = text.starts_with('<') ? text.find('>') + 1 : 0;
  if (size == 0) return 0;
  std::string_view name = text.substr(1, size - 2);
  if (take_clock_time(name)) return format != "srt" && name.empty() ? size : 0;
  if (name.starts_with('/')) name.remove_prefix(1);
  name = name.substr(0, name.find_first_of(" \t."));
  constexpr auto kNames = std::to_array<std::u32string_view>(
      {U"b", U"c", U"font", U"i", U"lang", U"rt", U"ruby", U"s", U"u", U"v"});
  const bool is_known = name.find("\u2060") == std::string_view::npos &&
                        std::ranges::count(kNames, letters_of(name)) > 0;
  return format != "lrc" && is_known ? size : 0;
}

/// Takes an entity off the front of `text`, if one is there, and appends its character.
bool take_entity(std::string_view& text, std::string& out) {
  constexpr auto kEntities =
      std::to_array<std::pair<std::string_view, UChar32>>({{"&amp", '&'},
                                                           {"&lt", '<'},
                                                           {"&gt", '>'},
                                                           {"&quot", '"'},
                                                           {"&apos", '\''},
                                                           {"&nbsp", 0xa0},
                                                           {"&lrm", 0x200e},
                                                           {"&rlm", 0x200f}});
  const size_t end = text.starts_with('&') ? text.substr(0, 10).find(';') : std::string_view::npos;
  if (end == std::string_view::npos) return false;
  const std::string_view name = text.substr(0, end);
  UChar32 code = 0;
  for (const auto& entity : kEntities) code = entity.first == name ? entity.second : code;
  if (const bool is_hex = name.starts_with("&#x"); name.starts_with("&#"))
    std::from_chars(name.data() + (is_hex ? 3 : 2), name.data() + end, code, is_hex ? 16 : 10);
  if (code < ' ') return false;
  icu::UnicodeString(code).toUTF8String(out);
  text.remove_prefix(end + 1);
  return true;
}

}  // namespace

std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, text.find_first_of("\r\n")));
    text.remove_prefix(lines.back().size());
    // CRLF that was converted once more has two returns.
    text.remove_prefix(text.starts_with("\r\r\n") ? 3
                       : text.starts_with("\r\n") ? 2
                       : text.empty()             ? 0
                                                  : 1);
  }
  return lines;
}

std::optional<double> take_clock_time(std::string_view& text) {
  std::string_view rest = text;
  const std::optional<int> first = take_digits(rest, 5);
  if (!first) return {};
  double seconds = *first;
  int fields = 1;
  for (; fields < 3 && rest.starts_with(':'); ++fields) {
    rest.remove_prefix(1);
    const std::optional<int> next = take_digits(rest, 2);
    if (!next || *next >= 60) return {};
    seconds = 60 * seconds + *next;
  }
  if (fields == 1) return {};
  if (rest.starts_with('.') || rest.starts_with(',')) {
    rest.remove_prefix(1);
    const size_t size = rest.size();
    const std::optional<int> fraction = take_digits(rest, 6);
    if (!fraction) return {};
    double scale = 1;
    for (size_t digit = rest.size(); digit < size; ++digit) scale *= 10;
    seconds += *fraction / scale;
  }
  text = rest;
  return seconds;
}

std::vector<MarkupPiece> parse_markup(std::string_view line, std::string_view format) {
  constexpr std::string_view kEscape = "\u2060";
  std::vector<MarkupPiece> pieces;
  while (!line.empty()) {
    if (const size_t size = tag_size(line, format); size > 0) {
      pieces.push_back({true, std::string(line.substr(0, size))});
      line.remove_prefix(size);
      continue;
    }
    if (pieces.empty() || pieces.back().is_tag) pieces.emplace_back();
    if (format == "vtt" && take_entity(line, pieces.back().text)) continue;
    const bool is_escape = format != "vtt" && line.starts_with(kEscape);
    if (!is_escape) pieces.back().text += line[0];
    line.remove_prefix(is_escape ? kEscape.size() : 1);
  }
  return pieces;
}

std::vector<std::string> plain_lines(const WrittenCue& cue) {
  std::vector<std::string> lines;
  for (const std::string_view line : lines_of(cue.markup)) {
    std::string text;
    for (const MarkupPiece& piece : parse_markup(line, cue.format))
      text += piece.is_tag ? "" : piece.text;
    if (!strip(text).empty()) lines.emplace_back(strip(on_one_line(text)));
  }
  return lines;
}

std::string plain_text(const WrittenCue& cue) {
  std::string text;
  for (const std::string& line : plain_lines(cue)) {
    const bool is_joined = is_unspaced(last_character(text)) && is_unspaced(first_character(line));
    text += (text.empty() || is_joined ? "" : " ") + line;
  }
  return text;
}

bool is_lrc_heading(std::string_view line) {
  const size_t colon = line.find_first_not_of("#abcdefghijklmnopqrstuvwxyz", 1);
  return line.starts_with('[') && line.ends_with(']') && colon > 1 && colon < line.size() &&
         line[colon] == ':';
}

}  // namespace melisma
