// Aligned tokens as words.
#pragma once

#include <vector>

#include "melisma/transcriber.h"
#include "text/vocabulary.h"

namespace melisma {

/// When the text tokens of a window were spoken.
struct Alignment {
  std::vector<int32_t> tokens;
  std::vector<float> probabilities;  ///< One for each token.
  /// Frames from the start of the window: where each token begins, then where the last one ends.
  std::vector<int64_t> frames;
  /// For each token, how firmly the model placed it, in any unit. May be empty.
  std::vector<float> focus = {};
};

/// A word of a window, timed from the window's start. The words of a window take up its text tokens
/// in order.
struct AlignedWord : Word {
  double last_token_start = 0;
  float focus = 0;  ///< Of its first token; see Alignment.
  std::vector<int32_t> tokens = {};
  std::vector<float> logprobs = {};  ///< One for each token.
};

/// Gives a word another text, and the tokens of that. They take the old ones' log-probabilities.
void respell(AlignedWord& word, std::string text, const Vocabulary& vocabulary);

/// Splits at spaces and punctuation marks, which are words for now; in a language without spaces,
/// wherever a character ends.
std::vector<AlignedWord> split_words(const Vocabulary& vocabulary, const Alignment& alignment,
                                     int language);

/// Joins marks to the word after or before them, which keeps its own times and probability.
void join_punctuation(const TranscribeOptions& options, std::vector<AlignedWord>& words);

}  // namespace melisma
