#include "io/audio/voice_flags.h"

namespace melisma::io {

Flags VoiceFlags::of(const Backlog& backlog, int64_t given) {
  constexpr float kThreshold = 0.5F;
  const int64_t origin = given - backlog.first();  // Of the backlog's hop 0.
  const int64_t unheard = heard_ - origin;
  std::vector<float> probabilities;
  detector_.push(backlog.lane(lane_).subspan(unheard * kHop, (backlog.hops() - unheard) * kHop),
                 probabilities);
  heard_ = origin + backlog.hops();
  for (const float probability : probabilities)
    flags_.insert(flags_.end(), VoiceDetector::kStep / kHop, probability >= kThreshold);
  flags_.erase(flags_.begin(), flags_.begin() + (origin - first_));
  first_ = origin;

  Flags flags = flags_;
  flags.resize(backlog.hops());
  return flags;
}

}  // namespace melisma::io
