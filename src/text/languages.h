#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

namespace melisma {

struct Language {
  std::string_view code;
  std::string_view name;  ///< In English, lower case.
};

/// Every language that some model knows. Models go by the order, so a new one comes last.
extern const std::array<Language, 100> kLanguages;

/// In place of an index, where the language was neither given nor found.
inline constexpr int kUnknownLanguage = -1;

/// Empty for kUnknownLanguage.
inline std::string_view code_of(int index) {
  return index == kUnknownLanguage ? "" : kLanguages.at(index).code;
}

/// The index of a code, a name, an alias (such as `Mandarin`) or a tag (`pt-BR`), in any case.
std::optional<int> find_language(std::string_view code_or_name);

/// With a capital, as in a message.
std::string english_name(int index);

}  // namespace melisma
