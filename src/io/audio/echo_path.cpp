#include "io/audio/echo_path.h"

#include <algorithm>
#include <cmath>

#include "io/audio/pair_transform.h"
#include "io/audio/parties.h"

namespace melisma::io {

void EchoPath::fit(std::span<const float> source, std::span<const float> victim) {
  // The floor sinks as the fit improves, or a moment in which the line is muted would outweigh all.
  std::vector<float> residue(victim.begin(), victim.end());
  refine(source, residue, 3e-2f);
  for (const float floor : {3e-3f, 3e-4f, 3e-5f}) {
    std::ranges::transform(victim, echo_of(source), residue.begin(), std::minus());
    refine(source, residue, floor);
  }
}

/// Least squares in each bin. A band of a frame weighs the more the less is left in it, so those in
/// which the source sounds alone decide, and nothing has to say which they are.
void EchoPath::refine(std::span<const float> source, std::span<const float> residue, float floor) {
  constexpr int kFrame = 2 * kTaps;
  constexpr int kBandBins = 16;
  /// The weight that the filter so far has, which holds it where the source never sounds.
  constexpr float kInertia = 30;
  PairTransform transform(kFrame, PairTransform::Window::hann);
  const Spectrum& cause = transform.first();
  const Spectrum& effect = transform.second();
  Spectrum change(cause.size());
  std::vector<float> weights(cause.size(), kInertia);
  for (int64_t start = std::max(delay_, 0); start + kFrame <= std::ssize(residue);
       start += kFrame / 2) {
    transform.forward({source, start - delay_}, {residue, start});
    for (int band = 0; band < kFrame / 2; band += kBandBins) {
      float cause_power = 0;
      float effect_power = 0;
      for (int k = band; k < band + kBandBins; ++k) {
        cause_power += power_of(cause[k]);
        effect_power += power_of(effect[k]);
      }
      // Where the effect is louder, in a band or a bin, the cause may be its echo.
      if (effect_power >= cause_power) continue;
      const float weight = kBandBins / (effect_power + floor * cause_power + 1e-30f);
      for (int k = band; k < band + kBandBins; ++k) {
        if (power_of(effect[k]) >= power_of(cause[k])) continue;
        change[k] += weight * cross(effect[k], cause[k]);
        weights[k] += weight * power_of(cause[k]);
      }
    }
  }
  for (size_t k = 0; k < change.size(); ++k) change[k] /= weights[k];
  const std::span response = transform.inverse(change);
  for (int i = 0; i < kTaps; ++i) taps_[i] += response[(i - kEarlyTaps + kFrame) % kFrame];
}

/// By overlapping blocks, two at a time.
std::vector<float> EchoPath::echo_of(std::span<const float> source) const {
  constexpr int kBlock = 8 * kTaps;
  constexpr int kNew = kBlock - kTaps;
  PairTransform transform(kBlock, PairTransform::Window::flat);
  transform.forward({taps_}, {});
  const Spectrum filter = transform.first();
  Spectrum filtered(filter.size());
  std::vector<float> echo;
  echo.reserve(source.size() + 2 * kNew);
  while (echo.size() < source.size()) {
    const int64_t start = std::ssize(echo) - delay_ + kEarlyTaps - kTaps;
    transform.forward({source, start}, {source, start + kNew});
    for (const Spectrum* block : {&transform.first(), &transform.second()}) {
      std::ranges::transform(*block, filter, filtered.begin(), product);
      const std::span samples = transform.inverse(filtered).last(kNew);
      echo.insert(echo.end(), samples.begin(), samples.end());
    }
  }
  echo.resize(source.size());
  return echo;
}

/// The peak of a correlation in which all bins count alike, so that pitch makes no peaks.
std::array<std::optional<int>, 2> find_echo_delays(std::span<const float> left,
                                                   std::span<const float> right) {
  constexpr int kFrame = 1 << 15;
  constexpr int kLowestBin = kFrame * 200 / kSampleRate;
  constexpr int kHighestBin = kFrame * 3800 / kSampleRate;
  constexpr int kLongest = kMaxEchoHops * kHop;
  constexpr int kShortest = -16;  // Channels may be a millisecond out of step.
  /// In standard deviations. Chance gives 4 or 5 among so many delays.
  constexpr float kMinPeak = 7;
  PairTransform transform(kFrame, PairTransform::Window::hann);
  Spectrum phases(transform.first().size());
  for (int64_t start = -kFrame / 4; start + kFrame / 4 < std::ssize(left); start += kFrame / 2) {
    transform.forward({left, start}, {right, start});
    for (int k = kLowestBin; k < kHighestBin; ++k) {
      const Bin a = transform.first()[k];
      const Bin b = transform.second()[k];
      phases[k] += cross(b, a) / (std::sqrt(power_of(a)) * std::sqrt(power_of(b)) + 1e-30f);
    }
  }
  const std::span correlation = transform.inverse(phases);
  std::array<std::optional<int>, 2> delays;
  for (int source = 0; source < 2; ++source) {
    float sum = 0;
    float peak = 0;
    for (int delay = kShortest; delay <= kLongest; ++delay) {
      const float value = correlation[(kFrame + (source == 0 ? delay : -delay)) % kFrame];
      sum += value * value;
      if (value * value > peak) std::tie(peak, delays[source]) = std::pair(value * value, delay);
    }
    if (peak <= kMinPeak * kMinPeak * sum / kLongest) delays[source].reset();
  }
  return delays;
}

}  // namespace melisma::io
