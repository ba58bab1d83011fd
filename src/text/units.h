// What two texts are matched by: words without their case, accents or punctuation, and in Chinese
// and Japanese, characters.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "melisma/transcript.h"

namespace melisma {

/// Nobody says more in a second of speech.
inline constexpr double kMostLettersPerSecond = 25;

struct Unit {
  /// What comes before it.
  enum class Seam : uint8_t { none, sentence, line };

  std::u32string key;
  std::string text;  ///< Those of a word together are its text.
  size_t word = 0;   ///< Its index.
  Seam seam = Seam::none;

  bool is_timed = false;
  double start = 0;
  double end = 0;
  double probability = 0;

  bool is_number() const { return key[0] >= U'0' && key[0] <= U'9'; }
  /// About how long it takes to say, in letters.
  double weight() const;
};

/// Of words as split_at_breaks gives them. Each word's time is shared among its units, and a pause
/// counts as the end of a line.
std::vector<Unit> units_of(std::span<const Word> words);

/// Makes the keys of traditional and simplified Chinese alike.
void unify_chinese(std::span<Unit> units);

double weight_of(std::span<const Unit> units);

/// From 0 to 1, by their letters.
double similarity(const Unit& one, const Unit& other);

}  // namespace melisma
