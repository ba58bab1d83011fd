#include "io/audio/voice_flags.h"

#include <cmath>

namespace melisma::io {
namespace {

void listen(VoiceDetector& detector, std::span<const float> samples, Flags& flags) {
  constexpr float kThreshold = 0.5F;
  std::vector<float> probabilities;
  detector.push(samples, probabilities);
  for (const float probability : probabilities)
    flags.insert(flags.end(), VoiceDetector::kStep / kHop, probability >= kThreshold);
}

}  // namespace

Flags find_voice(std::span<const float> samples, float top) {
  constexpr float kBestTop = -20;  // Silero misses faint speech.
  const float gain = std::pow(10.0F, (kBestTop - top) / 20);
  std::vector<float> levelled(samples.begin(), samples.end());
  for (float& sample : levelled) sample *= gain;
  VoiceDetector detector;
  Flags flags;
  listen(detector, levelled, flags);
  flags.resize(samples.size() / kHop);
  return flags;
}

Flags VoiceFlags::of(const Backlog& backlog) {
  const int64_t origin = backlog.given() - backlog.first();  // Of the backlog's hop 0.
  const int64_t unheard = heard_ - origin;
  listen(detector_, backlog.lane(lane_).subspan(unheard * kHop, (backlog.hops() - unheard) * kHop),
         flags_);
  heard_ = origin + backlog.hops();
  flags_.erase(flags_.begin(), flags_.begin() + (origin - first_));
  first_ = origin;

  Flags flags = flags_;
  flags.resize(backlog.hops());
  return flags;
}

}  // namespace melisma::io
