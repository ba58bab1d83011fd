#pragma once

#include <array>
#include <optional>
#include <string_view>

namespace melisma {

struct Language {
  std::string_view code;
  std::string_view name;  ///< In English, lower case.
};

/// In the order of their tokens. Only a vocabulary of 51866 has the last.
extern const std::array<Language, 100> kLanguages;

/// The index of a code, a name, an alias (such as `Mandarin`) or a tag (`pt-BR`), in any case.
std::optional<int> find_language(std::string_view code_or_name);

}  // namespace melisma
