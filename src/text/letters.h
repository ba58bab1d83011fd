// What Unicode says of UTF-8 text: its letters, their case, and where its words break.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace melisma {

/// Its letters, marks and digits alone, with their case folded: what two spellings are compared by.
std::u32string letters_of(std::string_view text);

enum class LetterCase { none, lower, upper };

/// Of its first letter or digit.
LetterCase initial_case(std::string_view text);
bool has_capital(std::string_view text);

/// With its first letter in that case.
std::string with_initial(LetterCase letter_case, std::string_view text);

/// The size of the punctuation that it starts with.
size_t leading_punctuation(std::string_view text);
/// The offset of the punctuation that it ends with; its size if there is none.
size_t trailing_punctuation(std::string_view text);

/// The offsets at which words begin and end, in order. Scripts without spaces go by a dictionary.
std::vector<size_t> word_breaks(std::string_view text);

}  // namespace melisma
