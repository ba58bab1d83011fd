#include "io/audio/voice_flags.h"

#include <algorithm>
#include <cmath>

#include "io/audio/pair_transform.h"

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

// A whisper's resonances die away within 5 ms, while a note repeats itself.
Flags find_breath(std::span<const float> samples) {
  constexpr int kFrame = 8 * kHop;
  constexpr int kShortestLag = kSampleRate / 200;
  constexpr int kLongestLag = kSampleRate / 50;
  constexpr float kMaxRepeat = 0.4F;
  PairTransform transform(kFrame, PairTransform::Window::hann);
  Spectrum powers(transform.first().size());
  Flags flags;
  for (int64_t start = 0; start < std::ssize(samples); start += kFrame / 2) {
    transform.forward({samples, start - kFrame / 4}, {});
    std::ranges::transform(transform.first(), powers.begin(), power_of);
    const std::span correlation = transform.inverse(powers);
    const float repeat = *std::max_element(&correlation[kShortestLag], &correlation[kLongestLag]);
    flags.insert(flags.end(), kFrame / 2 / kHop, repeat < kMaxRepeat * correlation[0]);
  }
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
