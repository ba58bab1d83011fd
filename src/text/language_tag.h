#pragma once

#include <string>
#include <string_view>

namespace melisma {

struct LanguageTag {
  std::string language;  ///< Its shortest code, such as `pt`. Empty if the text is no tag.
  /// Such as `Hant`, where the tag gives a script or a region that implies one.
  std::string script;
};

/// Reads a BCP 47 tag such as `pt-BR`, with `_` for `-` too.
LanguageTag parse_language_tag(std::string_view text);

}  // namespace melisma
