#include "text/letters.h"

#include <unicode/brkiter.h>
#include <unicode/uchar.h>
#include <unicode/uscript.h>
#include <unicode/utext.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "core/fail.h"
#include "melisma/text.h"

namespace melisma {
namespace {

struct Character {
  UChar32 code;
  size_t end;  ///< In bytes.

  bool is(uint32_t categories) const { return (U_GET_GC_MASK(code) & categories) != 0; }
};

std::vector<Character> characters_of(std::string_view text) {
  std::vector<Character> characters;
  for (int32_t offset = 0; offset < std::ssize(text);) {
    UChar32 code = 0;
    U8_NEXT_OR_FFFD(text.data(), offset, std::ssize(text), code);
    characters.push_back({code, static_cast<size_t>(offset)});
  }
  return characters;
}

int64_t width_of(const Character& character) {
  if (character.code < 0x80) return 1;
  if (character.is(U_GC_MN_MASK | U_GC_ME_MASK | U_GC_CF_MASK)) return 0;
  const int kind = u_getIntPropertyValue(character.code, UCHAR_EAST_ASIAN_WIDTH);
  return kind == U_EA_WIDE || kind == U_EA_FULLWIDTH ? 2 : 1;
}

/// `Create` is one of BreakIterator's factories. Its result is kept, since it is slow to make.
template <auto Create>
std::vector<size_t> breaks_in(std::string_view text) {
  UErrorCode status = U_ZERO_ERROR;
  thread_local std::unique_ptr<icu::BreakIterator> breaks;
  if (!breaks) breaks.reset(Create(icu::Locale::getRoot(), status));
  const icu::LocalUTextPointer bytes(
      utext_openUTF8(nullptr, text.data(), std::ssize(text), &status));
  if (U_FAILURE(status)) fail(ErrorKind::output, "ICU cannot find words: {}", u_errorName(status));
  breaks->setText(bytes.getAlias(), status);
  std::vector<size_t> offsets;
  for (int32_t at = breaks->first(); at != icu::BreakIterator::DONE; at = breaks->next())
    offsets.push_back(at);
  return offsets;
}

/// Unicode also lets a line break after a hyphen or a slash, and inside a word of Japanese.
std::vector<size_t> breaks_between_words(std::string_view text) {
  constexpr size_t kLongestUnbroken = 42;  // Bytes.
  std::vector<size_t> words;
  std::vector<size_t> offsets;
  for (const size_t at : breaks_in<icu::BreakIterator::createLineInstance>(text)) {
    // Text that was copied from a web page may have only no-break spaces.
    for (size_t last = offsets.empty() ? 0 : offsets.back(); at - last > kLongestUnbroken;) {
      const size_t space = text.substr(0, at).find("\u00a0", last + kLongestUnbroken / 3);
      if (space == std::string_view::npos || strip(text.substr(last, space - last)).empty()) break;
      offsets.push_back(last = space);
    }
    const size_t before_spaces = text.substr(0, at).find_last_not_of(" \t") + 1;
    if (before_spaces == 0 || at == text.size()) continue;
    const char32_t before = last_character(text.substr(0, at));
    if (before_spaces == at && before != U'—') {
      if (!is_unspaced(before) && !is_unspaced(first_character(text.substr(at)))) continue;
      if (words.empty()) words = word_breaks(text);
      if (!std::ranges::binary_search(words, at)) continue;
    }
    offsets.push_back(before_spaces);
  }
  offsets.push_back(text.size());
  return offsets;
}

}  // namespace

int64_t display_width(std::string_view text) {
  int64_t width = 0;
  for (const Character& character : characters_of(text)) width += width_of(character);
  return width;
}

bool is_unspaced(char32_t code) {
  if (code < 0xe00) return false;
  const auto point = static_cast<UChar32>(code);
  UErrorCode status = U_ZERO_ERROR;
  const UScriptCode script = uscript_getScript(point, &status);
  const Character character{point, 0};
  return uscript_breaksBetweenLetters(script) != 0 || script == USCRIPT_TIBETAN ||
         (width_of(character) == 2 && character.is(U_GC_P_MASK | U_GC_LM_MASK | U_GC_ZS_MASK));
}

char32_t first_character(std::string_view text) {
  return text.empty() ? 0 : characters_of(text.substr(0, U8_MAX_LENGTH)).front().code;
}

char32_t last_character(std::string_view text) {
  text.remove_prefix(text.size() - std::min<size_t>(text.size(), U8_MAX_LENGTH));
  return text.empty() ? 0 : characters_of(text).back().code;
}

std::vector<std::string_view> split_at_breaks(std::string_view text) {
  std::vector<std::string_view> words;
  size_t begin = 0;
  size_t previous = 0;
  for (const size_t end : breaks_between_words(text)) {
    const std::string_view part = text.substr(previous, end - previous);
    const bool follows_marks = std::exchange(previous, end) > begin;
    if (letters_of(part).empty()) {  // Marks on their own go with a word.
      const Character last{static_cast<UChar32>(last_character(part)), 0};
      const bool opens = follows_marks || words.empty() || last.is(U_GC_PS_MASK | U_GC_PI_MASK) ||
                         (last.is(U_GC_PD_MASK) &&
                          std::string_view(".?!").find(text[begin - 1]) != std::string_view::npos);
      if (opens && end < text.size()) continue;
      if (!words.empty()) {
        begin -= words.back().size();
        words.pop_back();
      }
    }
    if (end > begin) words.push_back(text.substr(begin, end - begin));
    begin = end;
  }
  return words;
}

std::u32string letters_of(std::string_view text) {
  std::u32string letters;
  for (const Character& character : characters_of(text)) {
    if (character.is(U_GC_L_MASK | U_GC_M_MASK | U_GC_N_MASK))
      letters += static_cast<char32_t>(u_foldCase(character.code, U_FOLD_CASE_DEFAULT));
  }
  return letters;
}

LetterCase initial_case(std::string_view text) {
  for (const Character& character : characters_of(text)) {
    if (character.is(U_GC_LL_MASK)) return LetterCase::lower;
    if (character.is(U_GC_LU_MASK | U_GC_LT_MASK)) return LetterCase::upper;
    if (character.is(U_GC_L_MASK | U_GC_N_MASK)) break;
  }
  return LetterCase::none;
}

bool has_capital(std::string_view text) {
  return std::ranges::any_of(characters_of(text),
                             [](const Character& character) { return character.is(U_GC_LU_MASK); });
}

std::string with_initial(LetterCase letter_case, std::string_view text) {
  size_t begin = 0;
  for (const Character& character : characters_of(text)) {
    if (character.is(U_GC_L_MASK)) {
      std::string changed(text.substr(0, begin));
      const auto change = letter_case == LetterCase::lower ? u_tolower : u_totitle;
      icu::UnicodeString(change(character.code)).toUTF8String(changed);
      return changed.append(text.substr(character.end));
    }
    begin = character.end;
  }
  return std::string(text);
}

size_t leading_punctuation(std::string_view text) {
  size_t size = 0;
  for (const Character& character : characters_of(text)) {
    if (!character.is(U_GC_P_MASK)) break;
    size = character.end;
  }
  return size;
}

size_t trailing_punctuation(std::string_view text) {
  size_t offset = 0;
  for (const Character& character : characters_of(text)) {
    if (!character.is(U_GC_P_MASK)) offset = character.end;
  }
  return offset;
}

std::vector<size_t> word_breaks(std::string_view text) {
  return breaks_in<icu::BreakIterator::createWordInstance>(text);
}

std::string_view last_columns(std::string_view line, size_t columns) {
  const std::vector<Character> characters = characters_of(line);
  for (auto each = characters.rbegin(); each != characters.rend(); ++each) {
    const auto width = static_cast<size_t>(width_of(*each));
    if (width > columns) return line.substr(each->end);
    columns -= width;
  }
  return line;
}

}  // namespace melisma
