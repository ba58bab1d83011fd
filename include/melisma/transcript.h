#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace melisma {

// Times are seconds from the start of the audio, with 0 <= start <= end <= duration. Every string
// is valid UTF-8, and keeps the leading space that Whisper gave it.

struct Word {
  std::string text;
  double start = 0;
  double end = 0;
  double probability = 0;
};

struct Segment {
  int64_t seek = 0;  ///< Where its window starts, in frames of 10 ms.
  double start = 0;
  double end = 0;
  std::string text;
  std::vector<int32_t> tokens;        ///< Timestamp tokens included.
  std::vector<float> token_logprobs;  ///< One for each token.
  std::vector<Word> words;            ///< Empty unless word times were asked for.

  // These describe the whole window.
  double temperature = 0;
  double avg_logprob = 0;
  double compression_ratio = 0;
  double no_speech_prob = 0;

  std::string language = {};  ///< Of the speech; a code, such as `en`.
  // Set where a file's tracks or channels were heard apart; see AudioOrigin. Segments are in the
  // order of their starts, and only those that differ in these may overlap.
  std::optional<int> track = {};
  std::optional<int> channel = {};
};

struct Transcript {
  std::string text;
  std::string language;             ///< The commonest of the segments'.
  double language_probability = 1;  ///< 1 unless the language was detected.
  double duration = 0;
  bool has_words = false;  ///< Whether word times were asked for.
  std::vector<Segment> segments;
};

}  // namespace melisma
