// What a prompt did to a window, seen by comparing its words with those that came without it.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "text/words.h"

namespace melisma {

enum class PromptHarm { none, lost_punctuation, wrong_words };

/// `wrong_words` is speech left out, or text made up, such as the prompt's own.
PromptHarm harm_of_prompt(std::span<const AlignedWord> plain, std::span<const AlignedWord> prompted,
                          std::string_view prompt);

/// The plain words, but with the prompt's names and terms where the prompted ones have those for
/// the same speech.
std::vector<AlignedWord> with_prompted_terms(std::span<const AlignedWord> plain,
                                             std::span<const AlignedWord> prompted,
                                             std::string_view prompt, const Vocabulary& vocabulary);

}  // namespace melisma
