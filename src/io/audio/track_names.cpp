#include "io/audio/track_names.h"

#include <fmt/format.h>
#include <unicode/locid.h>
#include <unicode/uchar.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <string_view>

namespace melisma::io {
namespace {

constexpr int kMaxCharacters = 40;
constexpr size_t kMaxListed = 16;

/// Gives `deu` and the librarians' `ger` as `de`.
icu::Locale locale_of(std::string tag) {
  std::ranges::replace(tag, '_', '-');
  UErrorCode status = U_ZERO_ERROR;
  icu::Locale locale = icu::Locale::forLanguageTag(tag, status);
  locale.canonicalize(status);
  return U_SUCCESS(status) ? locale : icu::Locale::getRoot();
}

/// Whether `text` is what English or the language itself calls it.
bool is_name_of(const std::string& text, const icu::Locale& locale) {
  const auto is_name_in = [&](const icu::Locale& speaker) {
    icu::UnicodeString name;
    locale.getDisplayLanguage(speaker, name);
    return !name.isEmpty() &&
           name.caseCompare(icu::UnicodeString::fromUTF8(text), U_FOLD_CASE_DEFAULT) == 0;
  };
  return is_name_in(icu::Locale::getEnglish()) || is_name_in(locale);
}

bool are_same(std::string_view first, std::string_view second) {
  return !first.empty() && first == second;
}

}  // namespace

std::string printable(const std::string& text) {
  const icu::UnicodeString given = icu::UnicodeString::fromUTF8(text);
  icu::UnicodeString shown;
  int32_t at = 0;
  for (int count = 0; count < kMaxCharacters && at < given.length(); ++count) {
    const UChar32 character = given.char32At(at);
    shown.append(u_iscntrl(character) ? UChar32{' '} : character);
    at = given.moveIndex32(at, 1);
  }
  std::string line;
  shown.toUTF8String(line);
  return at < given.length() ? line + "..." : line;
}

std::string describe(std::span<const Track> tracks) {
  std::string list;
  for (const Track& track : tracks.first(std::min(tracks.size(), kMaxListed))) {
    std::string details = printable(track.language);
    if (!track.title.empty()) {
      details += fmt::format("{}\"{}\"", details.empty() ? "" : ", ", printable(track.title));
    }
    list += fmt::format("{}{}", list.empty() ? "" : ", ", track.number);
    if (!details.empty()) list += fmt::format(" ({})", details);
  }
  if (tracks.size() > kMaxListed) list += fmt::format(" and {} more", tracks.size() - kMaxListed);
  return list;
}

int match_language(const std::string& request, const std::string& tag) {
  const icu::Locale wanted = locale_of(request);
  const icu::Locale offered = locale_of(tag);
  if (are_same(wanted.getLanguage(), offered.getLanguage())) {
    return 1 + (are_same(wanted.getCountry(), offered.getCountry()) ||
                are_same(wanted.getScript(), offered.getScript()));
  }
  return is_name_of(request, offered) || is_name_of(tag, wanted);
}

}  // namespace melisma::io
