#include "text/units.h"

#include <unicode/normalizer2.h>
#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <utility>

#include "core/fail.h"
#include "text/chinese_script.h"
#include "text/edit_distance.h"
#include "text/letters.h"
#include "text/sentences.h"

namespace melisma {
namespace {

/// In seconds.
constexpr double kPauseBetweenLines = 0.3;

bool is_han(char32_t code) {
  return u_hasBinaryProperty(static_cast<UChar32>(code), UCHAR_IDEOGRAPHIC) != 0;
}
bool is_syllable(char32_t code) { return code >= 0x3005 && is_unspaced(code); }

std::u32string key_of(std::string_view text) {
  if (std::ranges::all_of(text, [](char byte) { return (byte & 0x80) == 0; }))
    return letters_of(text);
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* form = icu::Normalizer2::getNFKDInstance(status);
  if (U_FAILURE(status)) fail(ErrorKind::output, "ICU cannot normalise: {}", u_errorName(status));
  std::string decomposed;
  form->normalize(icu::UnicodeString::fromUTF8(text), status).toUTF8String(decomposed);
  std::u32string key = letters_of(decomposed);
  std::erase_if(key, [](char32_t code) {
    return u_charType(static_cast<UChar32>(code)) == U_NON_SPACING_MARK;
  });
  for (char32_t& code : key) {
    if (code >= U'ァ' && code <= U'ヶ') code -= U'ァ' - U'ぁ';
  }
  return key;
}

/// A word is divided at a hyphen and its like, but not at the marks in `don't` or `43,000`.
void add_units(std::string_view text, size_t word, std::vector<Unit>& units) {
  size_t begin = 0;
  size_t letters_end = 0;
  bool is_closed = false;
  const size_t first = units.size();
  const auto add = [&](size_t end) {
    const std::string_view part = text.substr(begin, end - begin);
    if (std::u32string key = key_of(part); !key.empty()) {
      units.push_back({std::move(key), std::string(part), word});
      begin = end;
    }
  };
  for (int32_t offset = 0; offset < std::ssize(text);) {
    UChar32 code = 0;
    U8_NEXT_OR_FFFD(text.data(), offset, std::ssize(text), code);
    if ((U_GET_GC_MASK(code) & (U_GC_L_MASK | U_GC_N_MASK)) != 0) {
      if ((is_closed || is_syllable(code)) && letters_end > begin) add(letters_end);
      is_closed = is_syllable(code);
      letters_end = offset;
    } else if ((U_GET_GC_MASK(code) & U_GC_M_MASK) != 0) {
      letters_end = offset;
    } else if (std::u32string_view(U"'’.,\u00ad").find(code) == std::u32string_view::npos) {
      is_closed = true;
    }
  }
  add(text.size());
  if (units.size() > first) units.back().text += text.substr(begin);
}

}  // namespace

double Unit::weight() const {
  double letters = 0;
  for (const char32_t code : key)
    letters += code >= U'0' && code <= U'9' ? 4 : is_syllable(code) ? 3 : 1;
  return letters;
}

double weight_of(std::span<const Unit> units) {
  return std::transform_reduce(units.begin(), units.end(), 0.0, std::plus(),
                               [](const Unit& unit) { return unit.weight(); });
}

std::vector<Unit> units_of(std::span<const Word> words) {
  std::vector<Unit> units;
  for (size_t i = 0; i < words.size(); ++i) {
    const Word& word = words[i];
    const size_t first = units.size();
    add_units(word.text, i, units);
    const auto own = std::span(units).subspan(first);
    if (own.empty()) continue;
    if (first == 0 || word.start - words[i - 1].end >= kPauseBetweenLines) {
      own[0].seam = Unit::Seam::line;
    } else if (ends_sentence(words[i - 1], word)) {
      own[0].seam = Unit::Seam::sentence;
    }
    const double pace = (word.end - word.start) / weight_of(own);
    for (double now = word.start; Unit & unit : own) {
      unit.start = now;
      unit.end = now = &unit == &own.back() ? word.end : now + pace * unit.weight();
      unit.probability = word.probability;
    }
  }
  return units;
}

void unify_chinese(std::span<Unit> units) {
  // Each character once and apart from the others, so that it has one result wherever it stands.
  std::map<char32_t, std::string> spellings;
  for (const Unit& unit : units) {
    if (!is_han(unit.key[0]) || spellings.contains(unit.key[0])) continue;
    icu::UnicodeString(static_cast<UChar32>(unit.key[0]))
        .append(u' ')
        .toUTF8String(spellings[unit.key[0]]);
  }
  if (spellings.empty()) return;
  std::vector<std::string*> pieces;
  pieces.reserve(spellings.size());
  for (auto& [code, spelling] : spellings) pieces.push_back(&spelling);
  convert_chinese(ChineseScript::simplified, pieces);
  for (Unit& unit : units) {
    if (const auto found = spellings.find(unit.key[0]); found != spellings.end())
      unit.key[0] = first_character(found->second);
  }
}

double similarity(const Unit& one, const Unit& other) {
  constexpr size_t kMostLetters = 24;
  const auto across = std::u32string_view(one.key).substr(0, kMostLetters);
  const auto down = std::u32string_view(other.key).substr(0, kMostLetters);
  std::array<int, kMostLetters + 1> edits{};
  find_edit_distances(down, across, std::equal_to(), edits);
  return 1 - edits[across.size()] / static_cast<double>(std::max(across.size(), down.size()));
}

}  // namespace melisma
