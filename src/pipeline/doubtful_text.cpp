#include "pipeline/doubtful_text.h"

#include "text/sentences.h"

namespace melisma {
namespace {

/// The log-probability of a segment. Clear speech has about -0.5, and a mumble in a meeting -5.
constexpr double kOddSegment = -6;
// Means over tokens. Clear speech has about -0.02, and a meeting -0.15.
constexpr double kClearGain = 0.04;
constexpr double kGibberish = -0.4;
/// A name or a mumble is shorter.
constexpr size_t kFewestTokens = 12;

struct Confidence {
  double sum = 0;
  size_t tokens = 0;

  double mean() const { return sum / static_cast<double>(tokens); }
};

Confidence confidence_in(std::span<const AlignedWord> words) {
  Confidence total;
  for (const AlignedWord& word : words) {
    for (const float logprob : word.logprobs) total.sum += logprob;
    total.tokens += word.logprobs.size();
  }
  return total;
}

}  // namespace

std::optional<FrameRange> find_odd_segment(std::span<const AlignedWord> words) {
  const std::vector<size_t> counts = group_words(words);
  if (counts.size() < 2) return {};
  std::optional<FrameRange> oddest;
  double least = kOddSegment;
  for (const size_t count : counts) {
    if (const double logprob = confidence_in(words.first(count)).sum; logprob < least) {
      least = logprob;
      oddest = {nearest_frame(words[0].start), nearest_frame(words[count - 1].end)};
    }
    words = words.subspan(count);
  }
  return oddest;
}

bool is_better(std::span<const AlignedWord> parts, std::span<const AlignedWord> whole) {
  return 10 * parts.size() >= 9 * whole.size() &&
         confidence_in(parts).mean() > confidence_in(whole).mean() + kClearGain;
}

bool is_gibberish(const WindowResult& result) {
  return result.hypothesis.tokens.size() >= kFewestTokens && result.avg_logprob < kGibberish;
}

}  // namespace melisma
