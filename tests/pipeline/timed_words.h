#pragma once

#include <sstream>
#include <string>
#include <vector>

#include "text/words.h"

namespace melisma::test {

/// Words of half a second each, where `|` is a pause of one and `_` joins two words.
inline std::vector<AlignedWord> timed_words(const std::string& text) {
  std::vector<AlignedWord> words;
  std::istringstream stream(text);
  double now = 0;
  for (std::string word; stream >> word; now += word == "|" ? 1 : 0.5) {
    if (word == "|") continue;
    words.push_back(
        {{word[0] == '_' ? word.substr(1) : " " + word, now, now + 0.5}, now, 1, {0}, {0}});
  }
  return words;
}

}  // namespace melisma::test
