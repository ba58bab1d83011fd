// Aligned tokens as words.
#pragma once

#include <vector>

#include "decode/window.h"
#include "melisma/transcript.h"

namespace melisma {

/// A word of a window, timed from the window's start. The words of a window take up its text tokens
/// in order.
struct AlignedWord : Word {
  double last_token_start = 0;
  float focus = 0;  ///< Of its first token; see Alignment.
  std::vector<int32_t> tokens = {};
  std::vector<float> logprobs = {};  ///< One for each token.
};

/// Gives a word another text, and the tokens of that. They take the old ones' log-probabilities.
void respell(AlignedWord& word, std::string text, const Tokenizer& tokenizer);

/// Splits at spaces and punctuation marks, which are words for now; in a language without spaces,
/// wherever a character ends.
std::vector<AlignedWord> split_words(const Tokenizer& tokenizer, const Alignment& alignment,
                                     int language);

/// Joins marks to the word after or before them, which keeps its own times and probability.
void join_punctuation(const TranscribeOptions& options, std::vector<AlignedWord>& words);

/// Gives the segments of a window their words as openai/whisper does, shortening words that
/// swallowed a pause and moving the segments' ends to their words'. `speech_end` is where the
/// speech before the window ended.
void add_words(const DecodeSettings& settings, const Tokenizer& tokenizer,
               const WindowResult& result, double speech_end, std::vector<Segment>& segments);

}  // namespace melisma
