#include "text/cue_times.h"

#include <algorithm>

#include "text/letters.h"

namespace melisma {
namespace {

// In milliseconds.
/// A cue stays this long after its speech, or longer if it takes longer to read.
constexpr int64_t kLinger = 500;
constexpr int64_t kLongestLinger = 1000;
/// A shorter gap would flicker, and is closed.
constexpr int64_t kShortestOpenGap = 500;
/// So that one lasts long enough, it may start this much early, or the next this much late.
constexpr int64_t kMostShift = 500;

int64_t reading_time_of(const RuledCue& cue) {
  int64_t width = 0;
  for (const PlacedWord& word : cue.subtitle.words) width += display_width(word.text);
  return cue.rules.reading_time(width);
}

/// When a cue has to be gone: a gap before the first that starts after its speech.
int64_t deadline_of(std::span<const RuledCue> cues, size_t index, int64_t latest) {
  const Subtitle& cue = cues[index].subtitle;
  const auto later = cues.subspan(index + 1);
  const auto next = std::ranges::partition_point(
      later, [&](const RuledCue& other) { return other.subtitle.start < cue.end; });
  if (next == later.end()) return std::max(latest, cue.end);
  const int64_t start = next->subtitle.start;
  return start - cue.start > 3 * CueRules::kGap ? start - CueRules::kGap : start;
}

}  // namespace

void stretch_cues(std::span<RuledCue> cues, int64_t latest) {
  int64_t free_from = 0;
  for (size_t i = 0; i < cues.size(); ++i) {
    Subtitle& cue = cues[i].subtitle;
    const CueRules& rules = cues[i].rules;
    if (!cues[i].is_fixed) {
      int64_t deadline = deadline_of(cues, i, latest);
      const auto lack = [&] {
        return std::max<int64_t>(0, rules.shortest - (deadline - cue.start));
      };
      cue.start -= std::clamp<int64_t>(cue.start - free_from, 0, std::min(lack(), kMostShift));
      if (lack() > 0 && i + 1 < cues.size() && !cues[i + 1].is_fixed &&
          cues[i + 1].subtitle.start >= cue.end) {
        Subtitle& next = cues[i + 1].subtitle;
        const int64_t wanted = cue.start + rules.shortest + CueRules::kGap - next.start;
        const int64_t third = i + 2 < cues.size() ? cues[i + 2].subtitle.start : latest;
        const int64_t spare = third - CueRules::kGap - next.start - cues[i + 1].rules.shortest;
        next.start += std::max<int64_t>(0, std::min({wanted, spare, kMostShift}));
        next.end = std::max(next.end, next.start);
        deadline = deadline_of(cues, i, latest);
      }
      const int64_t reading = reading_time_of(cues[i]);
      int64_t end = std::max(
          cue.start + rules.shortest,
          std::clamp(cue.start + reading + 1, cue.end + kLinger, cue.end + kLongestLinger));
      if (i + 1 < cues.size() && deadline + CueRules::kGap - end < kShortestOpenGap) end = deadline;
      cue.end = std::min({end, deadline, cue.start + rules.longest});
      cue.is_too_fast = cue.end - cue.start < reading;
    }
    free_from = std::max(free_from, cue.end + CueRules::kGap);
  }
}

}  // namespace melisma
