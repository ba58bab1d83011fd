// Where a reader would rather have a line or a cue end.
#pragma once

#include <span>
#include <string_view>

#include "melisma/transcript.h"

namespace melisma {

/// The language whose small words these hold most of. Empty if they hold none.
std::string_view guess_language(std::span<const Word> words);

/// Whether so many of them are small words of English that they must be in it.
bool is_english(std::span<const Word> words);

/// From 0, at the end of a sentence, to about 20, after an article.
double cost_of_break(const Word& before, const Word& after, std::string_view language);

}  // namespace melisma
