#include "text/words.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <numeric>

#include "melisma/text.h"
#include "text/frames.h"
#include "text/languages.h"

namespace melisma {
namespace {

constexpr std::string_view kReplacement = "\uFFFD";
constexpr std::string_view kAsciiMarks = R"(!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~)";
constexpr auto kUnspacedLanguages =
    std::to_array<std::string_view>({"zh", "ja", "th", "lo", "my", "yue"});

bool occurs_in(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// The shortest runs of tokens that are whole characters.
std::vector<AlignedWord> split_characters(const Vocabulary& vocabulary,
                                          std::span<const int32_t> tokens) {
  const std::string whole = vocabulary.decode(tokens);
  std::vector<AlignedWord> pieces;
  size_t offset = 0;
  for (size_t begin = 0, end = 1; end <= tokens.size(); ++end) {
    std::string text = vocabulary.decode(tokens.subspan(begin, end - begin));
    const size_t broken = text.find(kReplacement);
    if (broken == std::string::npos || end == tokens.size() ||
        whole.find(kReplacement, offset + broken) == offset + broken) {
      offset += text.size();
      pieces.push_back(
          {{.text = std::move(text)}, 0, 0, {&tokens[begin], &tokens[begin] + (end - begin)}});
      begin = end;
    }
  }
  return pieces;
}

/// The text and tokens of `after` go to the end of `word`'s.
void append(AlignedWord& word, const AlignedWord& after) {
  word.text += after.text;
  word.tokens.insert(word.tokens.end(), after.tokens.begin(), after.tokens.end());
  word.logprobs.insert(word.logprobs.end(), after.logprobs.begin(), after.logprobs.end());
}

}  // namespace

void respell(AlignedWord& word, std::string text, const Vocabulary& vocabulary) {
  if (text == word.text) return;
  word.tokens = vocabulary.encode(text);
  word.logprobs.resize(word.tokens.size(), word.logprobs.back());
  word.text = std::move(text);
}

std::vector<AlignedWord> split_words(const Vocabulary& vocabulary, const Alignment& alignment,
                                     int language) {
  const bool spaced = std::ranges::count(kUnspacedLanguages, code_of(language)) == 0;
  std::vector<AlignedWord> words;
  for (AlignedWord& piece : split_characters(vocabulary, alignment.tokens)) {
    if (!spaced || words.empty() || piece.text.starts_with(' ') ||
        (!vocabulary.marks_word_starts() && occurs_in(kAsciiMarks, strip(piece.text)))) {
      words.push_back(std::move(piece));
    } else {
      append(words.back(), piece);
    }
  }
  size_t first = 0;
  for (AlignedWord& word : words) {
    const auto probabilities =
        std::span(alignment.probabilities).subspan(first, word.tokens.size());
    for (const float probability : probabilities)
      word.logprobs.push_back(std::log(std::max(probability, FLT_MIN)));
    word.probability =
        std::accumulate(probabilities.begin(), probabilities.end(), 0.0) / probabilities.size();
    word.start = seconds_of(alignment.frames[first]);
    if (!alignment.focus.empty()) word.focus = alignment.focus[first];
    first += word.tokens.size();
    word.last_token_start = seconds_of(alignment.frames[first - 1]);
    word.end = seconds_of(alignment.frames[first]);
  }
  return words;
}

void join_punctuation(const TranscribeOptions& options, std::vector<AlignedWord>& words) {
  for (auto i = std::ssize(words) - 2; i >= 0; --i) {
    if (words[i].text.starts_with(' ') &&
        occurs_in(options.prepend_punctuations, strip(words[i].text))) {
      append(words[i], words[i + 1]);
      words[i + 1].text = std::move(words[i].text);
      words[i + 1].tokens = std::move(words[i].tokens);
      words[i + 1].logprobs = std::move(words[i].logprobs);
      words.erase(words.begin() + i);
    }
  }
  for (ptrdiff_t i = 1; i < std::ssize(words);) {
    if (!words[i - 1].text.ends_with(' ') &&
        occurs_in(options.append_punctuations, words[i].text)) {
      append(words[i - 1], words[i]);
      words.erase(words.begin() + i);
    } else {
      ++i;
    }
  }
}

}  // namespace melisma
