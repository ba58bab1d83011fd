#include "pipeline/lost_speech.h"

#include <algorithm>

namespace melisma {
namespace {

/// Speech that goes on for longer than this after the last word has been left out.
constexpr int64_t kLostAtTheEnd = 2 * kFramesPerSecond;
/// So has this much speech before a word, not counting its pauses. Laughs and hums are shorter.
constexpr int64_t kLostWithin = 3 * kFramesPerSecond;

int64_t speech_frames(const Excerpt& excerpt, const FrameRange& range) {
  int64_t frames = 0;
  for (const FrameRange& speech : excerpt.speech) {
    frames +=
        std::max<int64_t>(0, std::min(speech.end, range.end) - std::max(speech.begin, range.begin));
  }
  return frames;
}

/// Such that each part is shorter by at least half a second.
int64_t cut_near(const Excerpt& excerpt, int64_t frame) {
  constexpr int64_t kHalfSecond = kFramesPerSecond / 2;
  const int64_t around = std::clamp(frame, kFramesPerSecond, excerpt.frames() - kFramesPerSecond);
  return excerpt.best_cut({std::max(around - kFramesPerSecond, kHalfSecond), around + kHalfSecond});
}

}  // namespace

std::optional<int64_t> cut_at_lost_speech(const Excerpt& excerpt,
                                          std::span<const AlignedWord> words, bool pauses_known) {
  int64_t heard_until = 0;
  for (const AlignedWord& word : words) {
    const int64_t start = nearest_frame(word.start);
    if (pauses_known && speech_frames(excerpt, {heard_until, start}) > kLostWithin) {
      return cut_near(excerpt, start);
    }
    heard_until = nearest_frame(word.end);
  }
  const Excerpt rest = excerpt.part({heard_until, excerpt.frames()});
  if (rest.speech.empty() || rest.speech.back().end <= kLostAtTheEnd) return {};
  return cut_near(excerpt, heard_until + rest.speech[0].begin);
}

}  // namespace melisma
