#include "text/chinese_script.h"

#include <unicode/translit.h>

#include <algorithm>
#include <memory>
#include <mutex>

#include "core/fail.h"

namespace melisma {
namespace {

icu::UnicodeString converted(icu::UnicodeString text, ChineseScript script) {
  static std::mutex mutex;
  static std::unique_ptr<icu::Transliterator> transliterators[2];  // Each is slow to make.
  const std::lock_guard lock(mutex);
  auto& transliterator = transliterators[static_cast<int>(script)];
  if (!transliterator) {
    UErrorCode status = U_ZERO_ERROR;
    transliterator.reset(icu::Transliterator::createInstance(
        script == ChineseScript::simplified ? "Hant-Hans" : "Hans-Hant", UTRANS_FORWARD, status));
    if (!transliterator) {
      fail(ErrorKind::output, "ICU cannot convert Chinese: {}", u_errorName(status));
    }
  }
  transliterator->transliterate(text);
  return text;
}

int changes(const icu::UnicodeString& text, ChineseScript script) {
  const icu::UnicodeString other = converted(text, script);
  int count = 0;
  for (int32_t i = 0; i < std::min(text.length(), other.length()); ++i)
    count += text[i] != other[i] ? 1 : 0;
  return count;
}

}  // namespace

std::optional<ChineseScript> chinese_script_of(std::string_view text) {
  if (text.empty()) return {};
  const auto unicode = icu::UnicodeString::fromUTF8(text);
  const int traditional = changes(unicode, ChineseScript::simplified);
  const int simplified = changes(unicode, ChineseScript::traditional);
  if (traditional == simplified) return {};
  return traditional > simplified ? ChineseScript::traditional : ChineseScript::simplified;
}

void convert_chinese(ChineseScript script, std::span<std::string* const> pieces) {
  icu::UnicodeString whole;
  for (const std::string* piece : pieces) whole += icu::UnicodeString::fromUTF8(*piece);
  whole = converted(whole, script);
  // ICU's rules give a character for each character.
  int32_t begin = 0;
  for (std::string* piece : pieces) {
    const int32_t end =
        piece == pieces.back()
            ? whole.length()
            : whole.moveIndex32(begin, icu::UnicodeString::fromUTF8(*piece).countChar32());
    piece->clear();
    whole.tempSubStringBetween(begin, end).toUTF8String(*piece);
    begin = end;
  }
}

}  // namespace melisma
