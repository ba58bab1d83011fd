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

/// In columns: a wide character takes two, and a combining mark none.
int64_t display_width(std::string_view text);

/// Whether it is of a script that puts no spaces between words, or is such a script's punctuation.
bool is_unspaced(char32_t code);
/// 0 for empty text.
char32_t first_character(std::string_view text);
char32_t last_character(std::string_view text);

/// Divides a line into the words that a line break may come between. Each has its punctuation and
/// the space before it, so that together they are all of the text.
std::vector<std::string_view> split_at_breaks(std::string_view text);

/// The offsets at which words begin and end, in order. Scripts without spaces go by a dictionary.
std::vector<size_t> word_breaks(std::string_view text);

}  // namespace melisma
