#pragma once

#include <span>
#include <vector>

#include "text/words.h"

namespace melisma {

/// Whether the full stop that a word ends with belongs to it, as in `Dr.` and `U.S.`.
bool is_abbreviation(std::string_view word);
/// Whether a word ends with a mark that can close a sentence.
bool ends_sentence(std::string_view word);
/// The same for a comma and its like.
bool ends_clause(std::string_view word);
/// Whether a sentence does end between two words.
bool ends_sentence(const Word& word, const Word& next);
/// For each word, whether it only goes on with the one before, as `.5` does after `3`, or a
/// character of Japanese inside a word.
std::vector<bool> continuations(std::span<const AlignedWord> words);
std::vector<bool> continuations(std::span<const Word* const> words);

/// Groups words into segments that read well, and returns the number of words in each. A segment
/// ends with a sentence or at a long pause, and one that is still too long is divided at its most
/// natural break.
std::vector<size_t> group_words(std::span<const AlignedWord> words);

}  // namespace melisma
