#include "models/whisper/hallucinations.h"

#include <algorithm>
#include <cmath>

#include "melisma/transcriber.h"
#include "models/whisper/log_mel.h"

namespace melisma::whisper {
namespace {

/// Whether its first words are improbable, very short or very long.
bool is_anomalous(const Segment& segment) {
  const TranscribeOptions defaults;
  const std::string marks = defaults.prepend_punctuations + defaults.append_punctuations;
  double score = 0;
  int count = 0;
  for (const Word& word : segment.words) {
    if (marks.find(word.text) != std::string::npos) continue;
    const double duration = word.end - word.start;
    score += (word.probability < 0.15 ? 1 : 0) + 15 * std::max(0.0, 0.133 - duration) +
             std::max(0.0, duration - 2);
    if (++count == 8) break;
  }
  return score >= 3 || score + 0.01 >= count;
}

}  // namespace

std::optional<int64_t> SilenceRule::apply(std::vector<Segment>& segments) const {
  const auto next_with_words = [&](std::vector<Segment>::iterator from) {
    return std::find_if(from, segments.end(), [](const Segment& s) { return !s.words.empty(); });
  };
  const double start = seconds_of(window.begin);
  auto segment = next_with_words(segments.begin());
  if (segment != segments.end() && is_anomalous(*segment) && segment->start - start > threshold) {
    const int64_t resume = window.begin + nearest_frame(segment->start - start);
    segments.clear();
    return resume;
  }
  for (double previous_end = speech_end; segment != segments.end();) {
    const auto next = next_with_words(segment + 1);
    const bool is_last = next == segments.end();
    const double next_start = is_last ? seconds_of(window.end) : next->words[0].start;
    const bool quiet_before = segment->start - previous_end > threshold ||
                              segment->start < threshold || segment->start - start < 2;
    const bool quiet_after = next_start - segment->end > threshold ||
                             (!is_last && is_anomalous(*next)) ||
                             seconds_of(window.begin + kWindowFrames) - segment->end < 2;
    if (is_anomalous(*segment) && quiet_before && quiet_after) {
      const int64_t resume = seconds_of(audio_frames) - segment->end < threshold
                                 ? audio_frames
                                 : nearest_frame(std::max(start + 1, segment->start));
      segments.erase(segment, segments.end());
      return resume;
    }
    previous_end = segment->end;
    segment = next;
  }
  return {};
}

}  // namespace melisma::whisper
