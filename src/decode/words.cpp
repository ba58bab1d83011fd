#include "decode/words.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <numeric>

#include "core/strip.h"
#include "decode/segments.h"
#include "model/languages.h"
#include "model/log_mel.h"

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
std::vector<AlignedWord> split_characters(const Tokenizer& tokenizer,
                                          std::span<const int32_t> tokens) {
  const std::string whole = tokenizer.decode(tokens);
  std::vector<AlignedWord> pieces;
  size_t offset = 0;
  for (size_t begin = 0, end = 1; end <= tokens.size(); ++end) {
    std::string text = tokenizer.decode(tokens.subspan(begin, end - begin));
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

/// Of the words that take any time, and at most 0.7 s.
double median_duration(const std::vector<AlignedWord>& words) {
  std::vector<double> durations;
  for (const Word& word : words) {
    if (word.end != word.start) durations.push_back(word.end - word.start);
  }
  if (durations.empty()) return 0;
  std::ranges::sort(durations);
  return std::min(0.7,
                  (durations[(durations.size() - 1) / 2] + durations[durations.size() / 2]) / 2);
}

void shorten_at_sentence_ends(double longest, std::vector<AlignedWord>& words) {
  const auto is_end = [](const Word& word) { return occurs_in(".。!！?？", word.text); };
  for (size_t i = 1; i < words.size(); ++i) {
    Word& word = words[i];
    if (word.end - word.start <= longest) continue;
    if (is_end(word)) {
      word.end = word.start + longest;
    } else if (is_end(words[i - 1])) {
      word.start = word.end - longest;
    }
  }
}

void reconcile(double median, double speech_end, Segment& segment) {
  const double longest = 2 * median;
  Word& first = segment.words.front();
  Word* second = segment.words.size() > 1 ? &segment.words[1] : nullptr;
  if (first.end - speech_end > 4 * median &&
      (first.end - first.start > longest || (second && second->end - first.start > 2 * longest))) {
    if (second && second->end - second->start > longest) {
      first.end = second->start = std::max(second->end / 2, second->end - longest);
    }
    first.start = std::max(0.0, first.end - longest);
  }
  if (segment.start < first.end && segment.start - 0.5 > first.start) {
    first.start = std::max(0.0, std::min(first.end - median, segment.start));
  } else {
    segment.start = first.start;
  }
  Word& last = segment.words.back();
  if (segment.end > last.start && segment.end + 0.5 < last.end) {
    last.end = std::max(last.start + median, segment.end);
  } else {
    segment.end = last.end;
  }
}

/// The text and tokens of `after` go to the end of `word`'s.
void append(AlignedWord& word, const AlignedWord& after) {
  word.text += after.text;
  word.tokens.insert(word.tokens.end(), after.tokens.begin(), after.tokens.end());
  word.logprobs.insert(word.logprobs.end(), after.logprobs.begin(), after.logprobs.end());
}

double to_hundredths(double seconds) { return std::nearbyint(seconds * 100) / 100; }

}  // namespace

void respell(AlignedWord& word, std::string text, const Tokenizer& tokenizer) {
  if (text == word.text) return;
  word.tokens = tokenizer.encode(text);
  word.logprobs.resize(word.tokens.size(), word.logprobs.back());
  word.text = std::move(text);
}

std::vector<AlignedWord> split_words(const Tokenizer& tokenizer, const Alignment& alignment,
                                     int language) {
  const bool spaced = std::ranges::count(kUnspacedLanguages, kLanguages.at(language).code) == 0;
  std::vector<AlignedWord> words;
  for (AlignedWord& piece : split_characters(tokenizer, alignment.tokens)) {
    if (!spaced || words.empty() || piece.text.starts_with(' ') ||
        occurs_in(kAsciiMarks, strip(piece.text))) {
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

void add_words(const DecodeSettings& settings, const Tokenizer& tokenizer,
               const WindowResult& result, double speech_end, std::vector<Segment>& segments) {
  std::vector<AlignedWord> words = split_words(tokenizer, result.alignment, result.language.index);
  const double median = median_duration(words);
  shorten_at_sentence_ends(2 * median, words);
  join_punctuation(settings.options, words);

  auto next = words.begin();
  for (Segment& segment : segments) {
    const size_t tokens = text_tokens(segment.tokens, tokenizer.special()).size();
    for (size_t taken = 0; taken < tokens && next != words.end(); taken += next++->tokens.size()) {
      if (next->text.empty()) continue;
      segment.words.push_back({next->text, to_hundredths(seconds_of(segment.seek) + next->start),
                               to_hundredths(seconds_of(segment.seek) + next->end),
                               next->probability});
    }
    if (segment.words.empty()) continue;
    reconcile(median, speech_end, segment);
    speech_end = segment.end;
  }
}

}  // namespace melisma
