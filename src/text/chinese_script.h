// Chinese is written in simplified or in traditional characters, and Whisper uses them by turns.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace melisma {

enum class ChineseScript { simplified, traditional };

/// The script of most of the characters that belong to only one, if there are any.
std::optional<ChineseScript> chinese_script_of(std::string_view text);

/// Rewrites consecutive pieces of a text together, since a character's form can depend on the next.
void convert_chinese(ChineseScript script, std::span<std::string* const> pieces);

}  // namespace melisma
