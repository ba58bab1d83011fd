#include "text/language_tag.h"

#include <unicode/locid.h>

#include <algorithm>

namespace melisma {

LanguageTag parse_language_tag(std::string_view text) {
  std::string tag(text);
  std::ranges::replace(tag, '_', '-');
  UErrorCode status = U_ZERO_ERROR;
  icu::Locale locale = icu::Locale::forLanguageTag(tag, status);
  locale.canonicalize(status);
  if (U_FAILURE(status)) return {};
  LanguageTag parsed{locale.getLanguage(), {}};
  if (*locale.getScript() != '\0' || *locale.getCountry() != '\0') {
    locale.addLikelySubtags(status);
    parsed.script = locale.getScript();
  }
  return parsed;
}

}  // namespace melisma
