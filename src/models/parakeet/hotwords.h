#pragma once

#include <string>
#include <vector>

#include "models/parakeet/pieces.h"

namespace melisma::parakeet {

/// A walk down the prefix tree of some words, which says what each token gains by going on with
/// one. A node is the start of a word, however the model divides that into tokens.
class Hotwords {
 public:
  /// The words of `text` are divided by spaces, and lose the punctuation around them.
  Hotwords(const Pieces& pieces, std::string_view text);

  void follow(int32_t token);
  /// For the next token: one for each piece, and 0 for the blank after them.
  std::vector<float> bonuses() const;

 private:
  const Pieces& pieces_;
  std::vector<std::string> words_;  // Sorted, so the leaves under a node are adjacent.
  std::vector<float> openings_;     // The bonuses at the root.
  std::string node_;                // The word that is being written, with its space.
};

}  // namespace melisma::parakeet
