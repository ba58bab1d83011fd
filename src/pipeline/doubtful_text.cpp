#include "pipeline/doubtful_text.h"

#include <algorithm>

#include "text/sentences.h"

namespace melisma {
namespace {

/// The log-probability of a segment. Clear speech has about -0.5, and a mumble in a meeting -5.
constexpr double kOddSegment = -6;
/// A mean over tokens. Clear speech has about -0.02, and a meeting -0.15.
constexpr double kClearGain = 0.04;

/// Nearly every word of gibberish is less probable, and a fifth of those of a meeting.
constexpr double kImprobableWord = 0.8;
// A name or a mumble is shorter.
constexpr int kFewestImprobableWords = 3;
constexpr int kLeastLead = 10;
constexpr int64_t kLongestPauseInRun = 3 * kFramesPerSecond;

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

std::vector<FrameRange> GibberishFinder::find(std::span<const AlignedWord> words, int64_t start) {
  std::vector<FrameRange> found;
  const auto end_run = [&] {
    if (run_.is_long) found.push_back(run_.frames);
    run_ = {};
  };
  for (const AlignedWord& word : words) {
    const FrameRange frames =
        FrameRange{nearest_frame(word.start), nearest_frame(word.end)}.shifted(start);
    if (run_.lead <= 0 || frames.begin - run_.frames.end > kLongestPauseInRun) end_run();
    const auto tokens = static_cast<int>(word.tokens.size());
    if (word.probability >= kImprobableWord) {
      run_.lead -= tokens;
      continue;
    }
    run_.frames = {run_.improbable_words++ == 0 ? frames.begin : run_.frames.begin, frames.end};
    run_.lead = std::min(run_.lead + tokens, kLeastLead);
    run_.is_long |= run_.lead == kLeastLead && run_.improbable_words >= kFewestImprobableWords;
  }
  if (run_.is_long) end_run();
  return found;
}

}  // namespace melisma
