#include "io/audio/shared_sound.h"

#include <algorithm>
#include <cmath>

#include "io/audio/pair_transform.h"

namespace melisma::io {
namespace {

constexpr float kMaxImbalance = 10;  // Decibels, as is the next.
constexpr float kRise = 6;
constexpr int kShortestRunHops = 4;

/// In frames of two hops, every second hop, from 190 to 3750 Hz.
constexpr int kFrameHops = 2;
constexpr int kFrame = 2 * kFrameHops * kHop;
constexpr int kLowestBin = 12;
constexpr int kBins = 228;

/// By frame and bin: the first channel's bin times the conjugate of the second's, or 0 where their
/// levels are far apart.
std::vector<Bin> find_alike_bins(const Sides& sides, int frames) {
  const float max_ratio = std::pow(10.0f, kMaxImbalance / 10);
  PairTransform transform(kFrame, PairTransform::Window::hann);
  std::vector<Bin> bins(static_cast<size_t>(frames) * kBins);
  for (int frame = 0; frame < frames; ++frame) {
    const int64_t start = frame * kFrame / 2 - kFrame / 4;
    transform.forward({sides.samples[0], start}, {sides.samples[1], start});
    for (int k = 0; k < kBins; ++k) {
      const Bin a = transform.first()[kLowestBin + k];
      const Bin b = transform.second()[kLowestBin + k];
      const auto [weaker, stronger] = std::minmax({power_of(a), power_of(b)});
      if (stronger < max_ratio * weaker) bins[frame * kBins + k] = cross(a, b);
    }
  }
  return bins;
}

float size_of(Bin bin) { return std::sqrt(power_of(bin)) + 1e-30f; }

/// Two sounds are at one level in many bins by chance, but only one sound keeps its phase there.
Flags find_covered(const Sides& sides) {
  constexpr float kMinAgreement = 0.55f;
  constexpr int kMinBins = 30;
  constexpr float kRange = 35;
  /// In frames: the weight of the guess that the channels are in phase.
  constexpr float kInPhase = 10;
  const int hops = static_cast<int>(sides.levels[0].size());
  const int frames = hops / kFrameHops;
  const std::vector bins = find_alike_bins(sides, frames);
  Spectrum usual(kBins, kInPhase);
  for (size_t i = 0; i < bins.size(); ++i) usual[i % kBins] += bins[i] / size_of(bins[i]);
  for (Bin& phase : usual) phase /= size_of(phase);

  Flags agrees(hops);
  Levels levels(hops, kSilentLevel);
  for (int frame = 0; frame < frames; ++frame) {
    int count = 0;
    float agreement = 0;
    float power = 0;
    for (int k = 0; k < kBins; ++k) {
      const Bin bin = bins[frame * kBins + k];
      if (bin == Bin()) continue;
      ++count;
      agreement += cross(bin, usual[k]).real() / size_of(bin);
      power += size_of(bin);
    }
    std::fill_n(&agrees[frame * kFrameHops], kFrameHops,
                count >= kMinBins && agreement > kMinAgreement * count);
    std::fill_n(&levels[frame * kFrameHops], kFrameHops, decibels(power));
  }
  const float top = std::max(top_level(sides.levels[0]), top_level(sides.levels[1]));
  return without_short_runs(both(agrees, find_lively(levels, 2 * kRise, top - kRange)),
                            kShortestRunHops);
}

}  // namespace

Flags find_plainly_shared(const Backlog& backlog) {
  // Crosstalk correlates the channels too, and the more so the more their levels differ.
  constexpr float kMinCorrelation = 0.6f;
  constexpr float kCorrelationPerDecibel = 0.03f;
  constexpr float kRange = 25;
  const Levels& left = backlog.levels(0);
  const Levels& right = backlog.levels(1);
  Flags alike(left.size());
  for (size_t t = 0; t < alike.size(); ++t) {
    const float imbalance = std::abs(left[t] - right[t]);
    alike[t] = imbalance < kMaxImbalance &&
               backlog.correlations()[t] > kMinCorrelation + kCorrelationPerDecibel * imbalance;
  }
  const Flags lively =
      find_lively(left, kRise, std::max(top_level(left), top_level(right)) - kRange);
  return without_short_runs(both(std::move(alike), lively), kShortestRunHops);
}

Flags find_shared(const Backlog& backlog, const Sides& sides) {
  return either(find_covered(sides), find_plainly_shared(backlog));
}

}  // namespace melisma::io
