#include "text/sentences.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "melisma/text.h"
#include "text/letters.h"

namespace melisma {
namespace {

constexpr double kMaxSegmentSeconds = 7;
/// A shorter sentence would flash by, so it shares a segment with the next unless a pause follows.
constexpr double kMinSegmentSeconds = 1;
constexpr double kLongPauseSeconds = 1;

constexpr auto kSentenceEnds =
    std::to_array<std::string_view>({".", "?", "!", "。", "？", "！", "।", "؟"});
constexpr auto kClauseEnds =
    std::to_array<std::string_view>({",", ";", ":", "，", "、", "；", "：", "،"});
constexpr auto kClosers = std::to_array<std::string_view>({"\"", "'", ")", "”", "’", "»", "」"});
constexpr auto kTitles =
    std::to_array<std::string_view>({"Mr.", "Mrs.", "Ms.", "Dr.", "St.", "Prof."});

bool ends_in(std::string_view text, std::span<const std::string_view> marks) {
  for (const std::string_view closer : kClosers) {
    if (text.ends_with(closer)) text.remove_suffix(closer.size());
  }
  return std::ranges::any_of(marks, [&](std::string_view mark) { return text.ends_with(mark); });
}

/// `continues` has an entry for each of the words.
void divide(std::span<const AlignedWord> words, std::vector<bool>::const_iterator continues,
            std::vector<size_t>& counts) {
  const double duration = words.back().end - words.front().start;
  if (duration <= kMaxSegmentSeconds || words.size() == 1) return counts.push_back(words.size());
  size_t best = 0;
  double best_merit = -INFINITY;
  for (size_t i = 1; i < words.size(); ++i) {
    // In seconds of pause: a comma is worth 0.3, and so is being in the middle rather than at an
    // end.
    const double shorter =
        std::min(words[i - 1].end - words.front().start, words.back().end - words[i].start);
    const double merit = words[i].start - words[i - 1].end + 0.6 * shorter / duration +
                         (ends_clause(words[i - 1].text) ? 0.3 : 0) -
                         (shorter < kMinSegmentSeconds ? 2 : 0);
    if (!continues[static_cast<ptrdiff_t>(i)] && merit > best_merit) {
      best_merit = merit;
      best = i;
    }
  }
  if (best == 0) return counts.push_back(words.size());
  divide(words.first(best), continues, counts);
  divide(words.subspan(best), continues + static_cast<ptrdiff_t>(best), counts);
}

}  // namespace

bool is_abbreviation(std::string_view word) {
  const std::string_view text = strip(word);
  const bool is_initial = text.size() == 2 && text[1] == '.' && text[0] != 'I' &&
                          (text[0] == '.' || (text[0] >= 'A' && text[0] <= 'Z'));
  const bool is_dotted =  // Such as the `.S.` of `U.S.`.
      text.size() == 3 && text[0] == '.' && text[2] == '.' &&
      initial_case(text) != LetterCase::none;
  return is_initial || is_dotted || std::ranges::count(kTitles, text) > 0;
}

bool ends_sentence(std::string_view word) { return ends_in(strip(word), kSentenceEnds); }

bool ends_clause(std::string_view word) { return ends_in(strip(word), kClauseEnds); }

bool ends_sentence(const Word& word, const Word& next) {
  return ends_sentence(word.text) && !is_abbreviation(word.text) &&
         initial_case(next.text) != LetterCase::lower;
}

std::vector<bool> continuations(std::span<const AlignedWord> words) {
  std::vector<const Word*> pointers;
  for (const Word& word : words) pointers.push_back(&word);
  return continuations(pointers);
}

std::vector<bool> continuations(std::span<const Word* const> words) {
  std::string text;
  std::vector<size_t> unspaced;  // Offsets of the words that only a dictionary can tell about.
  std::vector<bool> continues;
  for (const Word* pointer : words) {
    const Word& word = *pointer;
    const auto first = static_cast<unsigned char>(word.text.empty() ? ' ' : word.text[0]);
    continues.push_back(!text.empty() && first != ' ');
    const bool is_ascii =
        first < 128 && (text.empty() || static_cast<unsigned char>(text.back()) < 128);
    unspaced.push_back(is_ascii || first == ' ' ? 0 : text.size());
    text += word.text;
  }
  if (std::ranges::count(unspaced, 0) == std::ssize(words)) return continues;
  const std::vector<size_t> breaks = word_breaks(text);
  for (size_t i = 0; i < words.size(); ++i) {
    if (unspaced[i] > 0 && std::ranges::binary_search(breaks, unspaced[i])) continues[i] = false;
  }
  return continues;
}

std::vector<size_t> group_words(std::span<const AlignedWord> words) {
  const std::vector<bool> continues = continuations(words);
  std::vector<size_t> counts;
  for (size_t first = 0, end = 1; end <= words.size(); ++end) {
    if (end < words.size() && continues[end]) continue;
    const Word& last = words[end - 1];
    if (end == words.size() || words[end].start - last.end >= kLongPauseSeconds ||
        (ends_sentence(last, words[end]) &&
         words[end].start - words[first].start >= kMinSegmentSeconds)) {
      divide(words.subspan(first, end - first), continues.begin() + static_cast<ptrdiff_t>(first),
             counts);
      first = end;
    }
  }
  return counts;
}

}  // namespace melisma
