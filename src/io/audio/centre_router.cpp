#include "io/audio/centre_router.h"

#include <algorithm>

namespace melisma::io {
namespace {

constexpr int kStepHops = hops_in(5);
/// The centre is kept to this long before and after its dialogue, unless the rest speaks.
constexpr int kSceneHops = hops_in(8);
/// A shorter pause in the centre is never filled from the rest.
constexpr int kMinPauseHops = hops_in(1.2);
constexpr int kWordEdgeHops = hops_in(0.25);
/// Decibels under the rest's top level, below which the centre has only a trace of it.
constexpr float kMaxCentreDepth = 35;

/// Hops among enough syllables to be speech.
Flags find_speech(const Levels& levels, float rise, float floor) {
  const Flags lively = without_short_runs(find_lively(levels, rise, floor), 3);
  return without_strays(lively, hops_in(1), hops_in(0.2));
}

int count_near(const Flags& flags, int t) {
  constexpr int kReach = hops_in(1.5);
  const int from = std::max(t - kReach, 0);
  const int to = std::min(t + kReach, static_cast<int>(flags.size()));
  return count_of(std::span(flags).subspan(from, to - from));
}

}  // namespace

CentreRouter::Speech CentreRouter::find_speakers(const Backlog& backlog) {
  constexpr float kCentreRise = 10;  // Low, as effects may share the centre.
  constexpr float kRestRise = 14;    // High, as the rest is mostly music.
  constexpr float kRestRange = 45;
  const float top = std::max(top_level(backlog.levels(0)), top_level(backlog.levels(1)));
  Speech speech{find_speech(backlog.levels(0), kCentreRise, top - kMaxCentreDepth),
                find_speech(backlog.levels(1), kRestRise, top - kRestRange)};
  // An instrument can rise and fall as syllables do, and so can a whisper, in which Silero hears no
  // voice. So the shape counts in the centre, except where the rest has far more of a voice.
  constexpr double kMinShare = 0.45;
  const Flags in_centre = centre_voice_.of(backlog);
  const Flags in_rest = rest_voice_.of(backlog);
  const Flags rest_moves = find_speech(backlog.levels(1), kCentreRise, top - kRestRange);
  for (int t = 0; t < backlog.hops(); ++t) {
    speech.centre[t] &= count_near(in_centre, t) >= kMinShare * count_near(in_rest, t);
    speech.rest[t] |= in_rest[t] && rest_moves[t];
  }
  return speech;
}

Flags CentreRouter::choose_centre(const Backlog& backlog, const Speech& speech) const {
  const Flags& dialogue = speech.centre;
  const Flags rest_speaks = widened(speech.rest, hops_in(1), hops_in(1));
  Flags pauses = inverted(widened(dialogue, kWordEdgeHops, kWordEdgeHops));
  pauses = without_short_runs(std::move(pauses), kMinPauseHops - 2 * kWordEdgeHops);

  Flags centre = widened(dialogue, kSceneHops, kSceneHops);
  for (int t = 0; t < backlog.hops(); ++t) {
    centre[t] |= hops_since_dialogue_ + t - backlog.first() < kSceneHops;
    if (rest_speaks[t] && (pauses[t] || is_guessed_)) centre[t] = 0;
  }
  return centre;
}

void CentreRouter::step(Backlog& backlog, std::deque<AudioBlock>& blocks) {
  const int first = backlog.first();
  const int end = std::min(first + kStepHops, backlog.hops());
  const Speech speech = find_speakers(backlog);
  const Flags centre = choose_centre(backlog, speech);
  std::vector<float> samples;
  samples.reserve(static_cast<size_t>(end - first) * kHop);
  const auto source = [&](int t) { return centre[t] ? backlog.lane(0) : backlog.mix(); };
  for (int t = first; t < end; ++t) {
    const std::span now = source(t).subspan(static_cast<size_t>(t) * kHop, kHop);
    samples.insert(samples.end(), now.begin(), now.end());
    if (t > 0 && centre[t] != centre[t - 1]) {  // A fade, so that the change is no click.
      for (int i = 0; i < kHop; ++i) {
        float& sample = samples[(t - first) * kHop + i];
        sample += (source(t - 1)[t * kHop + i] - sample) * static_cast<float>(kHop - i) / kHop;
      }
    }
    hops_since_dialogue_ =
        speech.centre[t] ? 0 : std::min(hops_since_dialogue_ + 1, 2 * kSceneHops);
  }
  const Backlog::Voice voice{{}, samples};
  backlog.give(end, {&voice, 1}, blocks);
}

}  // namespace melisma::io
