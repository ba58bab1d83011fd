#include "models/parakeet/hotwords.h"

#include <algorithm>
#include <sstream>

#include "text/letters.h"

namespace melisma::parakeet {
namespace {

// In natural logarithms of odds. The first token of a word is favoured everywhere, and so less.
// At 5 and 10, hotwords take the place of more right words than wrong ones.
constexpr float kOpeningBonus = 3;
constexpr float kContinuingBonus = 8;

}  // namespace

Hotwords::Hotwords(const Pieces& pieces, std::string_view text)
    : pieces_(pieces), openings_(pieces.text_tokens() + 1) {
  std::istringstream list{std::string(text)};
  for (std::string word; list >> word;) {
    word.resize(trailing_punctuation(word));
    word.erase(0, leading_punctuation(word));
    if (word.empty()) continue;
    words_.push_back(' ' + word);
    words_.push_back(' ' + with_initial(LetterCase::upper, word));  // As it opens a sentence.
  }
  std::ranges::sort(words_);
  for (const std::string& word : words_) {
    const std::vector<int32_t> tokens = pieces.openings_of(word);
    for (const int32_t token : tokens) {
      // A lone space opens any word, so it is favoured only where nothing else can open this one.
      if (pieces.bytes_of(token) != " " || tokens.size() == 1) openings_[token] = kOpeningBonus;
    }
  }
}

void Hotwords::follow(int32_t token) {
  const std::string& text = pieces_.bytes_of(token);
  if (text.starts_with(' ')) node_.clear();
  node_ += text;
}

std::vector<float> Hotwords::bonuses() const {
  std::vector<float> bonuses = openings_;
  if (node_.empty()) return bonuses;
  for (auto word = std::ranges::lower_bound(words_, node_);
       word != words_.end() && word->starts_with(node_); ++word) {
    for (const int32_t token : pieces_.openings_of(std::string_view(*word).substr(node_.size())))
      bonuses[token] = kContinuingBonus;
  }
  return bonuses;
}

}  // namespace melisma::parakeet
