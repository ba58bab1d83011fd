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

/// The index of a code, a name, an alias (such as `Mandarin`) or a tag (`pt-BR`), in any case.
std::optional<int> find_language(std::string_view code_or_name);

/// With a capital, as in a message.
std::string english_name(int index);

}  // namespace melisma
