#include "text/letters.h"

#include <unicode/brkiter.h>
#include <unicode/uchar.h>
#include <unicode/utext.h>

#include <algorithm>
#include <memory>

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

}  // namespace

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
  UErrorCode status = U_ZERO_ERROR;
  const std::unique_ptr<icu::BreakIterator> breaks(
      icu::BreakIterator::createWordInstance(icu::Locale::getRoot(), status));
  const icu::LocalUTextPointer bytes(
      utext_openUTF8(nullptr, text.data(), std::ssize(text), &status));
  if (U_FAILURE(status)) fail(ErrorKind::output, "ICU cannot find words: {}", u_errorName(status));
  breaks->setText(bytes.getAlias(), status);
  std::vector<size_t> offsets;
  for (int32_t at = breaks->first(); at != icu::BreakIterator::DONE; at = breaks->next())
    offsets.push_back(at);
  return offsets;
}

std::string_view last_columns(std::string_view line, size_t columns) {
  const std::vector<Character> characters = characters_of(line);
  for (auto each = characters.rbegin(); each != characters.rend(); ++each) {
    const int kind = u_getIntPropertyValue(each->code, UCHAR_EAST_ASIAN_WIDTH);
    const size_t width = each->is(U_GC_MN_MASK)                        ? 0
                         : kind == U_EA_WIDE || kind == U_EA_FULLWIDTH ? 2
                                                                       : 1;
    if (width > columns) return line.substr(each->end);
    columns -= width;
  }
  return line;
}

}  // namespace melisma
