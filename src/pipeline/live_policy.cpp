#include "pipeline/live_policy.h"

#include <algorithm>
#include <cmath>

#include "text/letters.h"
#include "text/sentences.h"

namespace melisma {
namespace {

// Shares of the latency.
constexpr double kLeastAge = 0.85;
constexpr double kAgeInDoubt = 3;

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
    const bool agrees = std::ranges::any_of(earlier, [&](const Word& word) {
      return std::abs(word.start - heard[i].start) < 0.5 &&
             letters_of(word.text) == letters_of(heard[i].text);
    });
    const bool is_sure = agrees && opens_surely(heard.first(heard.size() - 1).subspan(i));
    if (now - heard[i].end < latency * (is_sure ? kLeastAge : kAgeInDoubt)) break;
    if (!continues[i + 1]) count = i + 1;
  }
  return count;
}

size_t count_known(std::span<const AlignedWord> heard, std::span<const AlignedWord> final_words) {
  constexpr double kSameStart = 0.25;
  if (final_words.empty()) return 0;
  const Word& last = final_words.back();
  size_t count = 0;
  double nearest = kSameStart;
  for (size_t i = 0; i < heard.size(); ++i) {
    const double distance = std::abs(heard[i].start - last.start);
    if (distance < nearest && letters_of(heard[i].text) == letters_of(last.text)) {
      nearest = distance;
      count = i + 1;
    }
  }
  if (count > 0) return count;
  return std::ranges::count_if(
      heard, [&](const Word& word) { return word.start + word.end < 2 * last.end; });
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
