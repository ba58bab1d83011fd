#include "pipeline/live_policy.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "text/edit_distance.h"
#include "text/letters.h"
#include "text/sentences.h"

namespace melisma {
namespace {

// Shares of the latency.
constexpr double kLeastAge = 0.85;
constexpr double kAgeInDoubt = 3;

/// Seconds by which a word may move between hearings. Parakeet hurries those near the end.
constexpr double kDrift = 0.6;

bool is_same_word(const Word& one, const Word& other) {
  return std::abs(one.start - other.start) < kDrift &&
         letters_of(one.text) == letters_of(other.text);
}

/// Whether the first few words are likely, on average. In noise, more audio often mends the others.
bool opens_surely(std::span<const AlignedWord> words) {
  constexpr size_t kWords = 3;
  constexpr double kLeastProbability = 0.7;
  double excess = 0;
  for (const Word& word : words.first(std::min(kWords, words.size())))
    excess += word.probability - kLeastProbability;
  return excess >= 0;
}

}  // namespace

FrameRange first_utterance(std::span<const FrameRange> speech, int64_t pause, int64_t heard_until) {
  const auto last = std::ranges::adjacent_find(speech, [&](FrameRange one, FrameRange next) {
    return next.begin - one.end >= pause && next.begin >= heard_until;
  });
  return {speech[0].begin, (last == speech.end() ? speech.back() : *last).end};
}

size_t count_final(std::span<const AlignedWord> heard, std::span<const AlignedWord> earlier,
                   double now, double latency) {
  const std::vector<bool> continues = continuations(heard);
  size_t count = 0;
  for (size_t i = 0; i + 1 < heard.size(); ++i) {
    const bool agrees = std::ranges::any_of(
        earlier, [&](const Word& word) { return is_same_word(word, heard[i]); });
    const bool is_sure = agrees && opens_surely(heard.first(heard.size() - 1).subspan(i));
    if (now - heard[i].end < latency * (is_sure ? kLeastAge : kAgeInDoubt)) break;
    if (!continues[i + 1]) count = i + 1;
  }
  return count;
}

size_t count_known(std::span<const AlignedWord> heard, std::span<const AlignedWord> final_words) {
  if (final_words.empty()) return 0;
  const Word& last = final_words.back();
  while (!heard.empty() && heard.back().start > last.end + kDrift)
    heard = heard.first(heard.size() - 1);
  std::vector<int> edits(heard.size() + 1);
  find_edit_distances(final_words, heard, is_same_word, edits);
  // Where that cannot tell, time does.
  const auto by_time = std::ranges::count_if(
      heard, [&](const Word& word) { return word.start + word.end < 2 * last.end; });
  std::tuple<int, ptrdiff_t, size_t> best{INT_MAX, 0, 0};
  for (ptrdiff_t count = 0; count < std::ssize(edits); ++count)
    best = std::min(best, {edits[count], std::abs(count - by_time), count});
  return std::get<2>(best);
}

void keep_passed_over(std::span<const AlignedWord> earlier, double until,
                      std::vector<AlignedWord>& heard) {
  constexpr double kClear = 0.5;
  std::vector<AlignedWord> kept;
  for (const AlignedWord& word : earlier) {
    const auto takes_its_place = [&](const Word& other) {
      return std::abs(other.start - word.start) < kDrift / 2 || is_same_word(other, word) ||
             (other.start < word.start && word.start < std::min(other.end, other.start + kDrift));
    };
    if (word.probability >= kClear && word.start < until - kDrift &&
        std::ranges::none_of(heard, takes_its_place)) {
      kept.push_back(word);
    }
  }
  for (AlignedWord& word : kept) {
    const auto next = std::ranges::upper_bound(heard, word.start, {}, &Word::start);
    if (next != heard.end()) word.end = std::min(word.end, next->start);
    if (next != heard.begin()) next[-1].end = std::min(next[-1].end, word.start);
    heard.insert(next, std::move(word));
  }
}

size_t count_to_forget(std::span<const AlignedWord> final_words, double earliest, double latest) {
  const std::vector<bool> continues = continuations(final_words);
  size_t best = 0;
  double best_merit = -1;
  for (size_t i = 1; i < final_words.size(); ++i) {
    const Word& before = final_words[i - 1];
    if (continues[i] || before.end < earliest || (final_words[i].start > latest && best > 0))
      continue;
    // In seconds of pause.
    const double merit = final_words[i].start - before.end + (ends_sentence(before.text) ? 0.5 : 0);
    if (merit > best_merit) std::tie(best, best_merit) = std::pair(i, merit);
  }
  return best;
}

}  // namespace melisma
