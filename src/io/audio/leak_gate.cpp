#include "io/audio/leak_gate.h"

#include <algorithm>
#include <cmath>

#include "io/audio/pair_transform.h"

namespace melisma::io {
namespace {

/// In bins of 31.25 Hz: the telephone's band, which every call has.
constexpr std::array kBandEdges = {6,  10, 14, 18, 22, 27, 32,  38, 44,
                                   51, 59, 67, 76, 86, 97, 108, 120};

// A band has sound of its own when it is this many decibels over both the leakage and the noise.
constexpr float kLeakMargin = 10;
constexpr float kNoiseMargin = 10;
/// Loud bands spill into others, through the window, a codec or a line that distorts.
constexpr float kSpill = -25;
/// The least leakage that is assumed.
constexpr float kMinGain = -50;
/// While both speak the leakage is overrated, so its estimate may fall at once, but rises slowly.
constexpr float kMaxGainRise = 4;

constexpr int kMinOwnBands = 2;
constexpr int kMinOwnHops = 3;
// The weak edges of words lie this close to their vowels.
constexpr int kHopsBefore = hops_in(0.16);
constexpr int kHopsAfter = hops_in(0.24);
constexpr int kRingingHops = hops_in(0.6);
/// Enough beyond a step to hold a pause, which shows the noise.
constexpr int kGateContextHops = hops_in(5);

/// The two channels in one band of one hop.
struct Powers {
  std::array<float, 2> own{};
  Bin cross;
};

/// What no fixed gain foresees, as a codec's bursts and an echo that has moved, still keeps in
/// phase with its cause.
Flags find_copy(const std::vector<Powers>& band, int channel) {
  constexpr int kReach = 2;
  constexpr float kMinCoherence = 0.5f;
  const int hops = static_cast<int>(band.size());
  Flags copy(hops);
  for (int t = 0; t < hops; ++t) {
    Powers sum;
    for (int near = std::max(t - kReach, 0); near < std::min(t + kReach + 1, hops); ++near) {
      for (int side = 0; side < 2; ++side) sum.own[side] += band[near].own[side];
      sum.cross += band[near].cross;
    }
    copy[t] = sum.own[channel] < sum.own[1 - channel] &&
              power_of(sum.cross / sum.own[1 - channel]) >
                  kMinCoherence * sum.own[channel] / sum.own[1 - channel];
  }
  return copy;
}

/// Sound that is in both channels stays in the left one, unless the right one is clearly louder.
void give_to_louder(const Sides& sides, const Flags& shared, std::array<Flags, 2>& own) {
  constexpr float kClearly = 2;
  const Flags near = widened(shared, kHopsBefore, kHopsAfter);
  const int hops = static_cast<int>(own[0].size());
  for (int start = 0, end = 0; start < hops; start = end + 1) {
    float lead = 0;
    for (end = start; end < hops && near[end]; ++end) {
      if (shared[end]) lead += sides.levels[1][end] - sides.levels[0][end] - kClearly;
    }
    const int keeper = lead > 0;
    for (int t = start; t < end; ++t) {
      own[keeper][t] |= shared[t];
      own[1 - keeper][t] = 0;
    }
  }
}

}  // namespace

void LeakGate::learn(const Sides& sides, const Parties& parties) {
  const int hops = static_cast<int>(sides.levels[0].size());
  const Bands raw = measure(sides.raw, hops);
  std::optional<Bands> cancelled;
  for (int source = 0; source < 2; ++source) {
    Leak& leak = leaks_[source];
    leak.hops = parties[source].echo_hops;
    leak.raw = find_gains(raw, source, parties[source], leak.raw);
    if (count_of(sides.cancelled[1 - source]) == 0) continue;
    if (!cancelled) cancelled = measure({sides.samples[0], sides.samples[1]}, hops);
    leak.cancelled = find_gains(*cancelled, source, parties[source], leak.cancelled);
  }
}

Lanes LeakGate::pass(const Sides& sides, int first, int end, const Flags& shared) const {
  const int hops = std::min(end + kGateContextHops, static_cast<int>(shared.size()));
  const Bands bands = measure({sides.samples[0], sides.samples[1]}, hops);
  std::array own = {find_own(0, sides, bands), find_own(1, sides, bands)};
  give_to_louder(sides, shared, own);
  Lanes samples;
  for (int channel = 0; channel < 2; ++channel) {
    const int other = 1 - channel;
    Flags closed = widened(own[other], kHopsBefore, leaks_[other].hops + kRingingHops);
    const Flags needed = widened(own[channel], kHopsBefore, kHopsAfter);
    for (size_t t = 0; t < closed.size(); ++t) closed[t] &= !needed[t];
    samples[channel] = gated(sides.samples[channel], closed, first, end);
  }
  return samples;
}

LeakGate::Bands LeakGate::measure(const Views& lanes, int hops, std::array<int, 2> delays) {
  static_assert(kBandEdges.size() == kBands + 1);
  PairTransform transform(2 * kHop, PairTransform::Window::hann);
  std::array<std::vector<Powers>, kBands> powers;
  for (int t = 0; t < hops; ++t) {
    const int64_t start = t * kHop - kHop / 2;
    transform.forward({lanes[0], start - delays[0]}, {lanes[1], start - delays[1]});
    for (int band = 0; band < kBands; ++band) {
      Powers& sum = powers[band].emplace_back();
      for (int k = kBandEdges[band]; k < kBandEdges[band + 1]; ++k) {
        sum.own[0] += power_of(transform.first()[k]);
        sum.own[1] += power_of(transform.second()[k]);
        sum.cross += cross(transform.first()[k], transform.second()[k]);
      }
    }
  }
  Bands bands;
  for (int channel = 0; channel < 2; ++channel) {
    for (int band = 0; band < kBands; ++band) {
      for (const Powers& hop : powers[band]) {
        bands.levels[channel][band].push_back(decibels(hop.own[channel]));
      }
      bands.copies[channel][band] = find_copy(powers[band], channel);
    }
  }
  return bands;
}

LeakGate::Gains LeakGate::find_gains(const Bands& bands, int source, const Party& party,
                                     const std::optional<Gains>& earlier) {
  constexpr double kLoudShare = 0.5;
  constexpr double kLeakShare = 0.2;
  const int hops = static_cast<int>(party.speaks.size());
  Gains gains;
  for (int band = 0; band < kBands; ++band) {
    const Levels& cause = bands.levels[source][band];
    const Levels& effect = bands.levels[1 - source][band];
    Levels spoken;
    for (int t = 0; t < hops; ++t) {
      if (party.speaks[t]) spoken.push_back(cause[t]);
    }
    const float loud = quantile(std::move(spoken), kLoudShare);
    Levels ratios;
    for (int t = 0; t < hops; ++t) {
      if (!party.speaks[t] || cause[t] < loud) continue;
      ratios.push_back(effect[std::min(t + party.echo_hops, hops - 1)] - cause[t]);
    }
    float gain = quantile(std::move(ratios), kLeakShare);
    if (earlier) gain = std::min(gain, (*earlier)[band] + kMaxGainRise);
    gains[band] = std::max(gain, kMinGain);
  }
  return gains;
}

/// The hops in which some bands of `victim`, not counting the `copies`, stand over what leaks.
Flags LeakGate::find_unexplained(const Spectrogram& victim, const Spectrogram& source,
                                 const Gains& gains, int echo_hops, float decay,
                                 const Copies* copies) {
  constexpr double kNoiseShare = 0.15;
  const int hops = static_cast<int>(victim[0].size());
  Spectrogram leaked;
  Levels loudest(hops, kSilentLevel);
  for (int band = 0; band < kBands; ++band) {
    const Levels ringing = with_decay(source[band], decay);
    for (int t = 0; t < hops; ++t) {
      leaked[band].push_back(reaching(ringing, t, echo_hops) + gains[band]);
      loudest[t] = std::max(loudest[t], leaked[band][t]);
    }
  }
  std::vector<int> own_bands(hops);
  for (int band = 0; band < kBands; ++band) {
    const float noise = quantile(victim[band], kNoiseShare);
    for (int t = 0; t < hops; ++t) {
      if (copies && (*copies)[band][t]) continue;
      const float explained = std::max(leaked[band][t], loudest[t] + kSpill);
      own_bands[t] += victim[band][t] > std::max(explained + kLeakMargin, noise + kNoiseMargin);
    }
  }
  Flags own(hops);
  for (int t = 0; t < hops; ++t) own[t] = own_bands[t] >= kMinOwnBands;
  return without_short_runs(std::move(own), kMinOwnHops);
}

/// A codec makes a copy of a voice's bands while both speak, and leaves scraps of an echo that is
/// taken away. So sound that may be either counts only beside sound that is certain.
Flags LeakGate::find_own(int channel, const Sides& sides, const Bands& bands) const {
  constexpr int kBesideHops = hops_in(0.7);
  constexpr int kBetweenHops = hops_in(0.6);
  /// What is taken away with an echo: its ringing, and the doubt about its level.
  constexpr float kCancelledDecay = 4;
  constexpr float kCancelledDoubt = 4;
  const int other = 1 - channel;
  const Leak& leak = leaks_[other];
  std::array<int, 2> delays{};
  delays[other] = sides.echo_delays[other].value_or(0);
  const int hops = static_cast<int>(bands.levels[0][0].size());
  const Copies copies =
      (delays[other] == 0 ? bands : measure({sides.samples[0], sides.samples[1]}, hops, delays))
          .copies[channel];
  const auto find = [&](const Gains& gains, float decay, const Copies* left_out) {
    return find_unexplained(bands.levels[channel], bands.levels[other], gains, leak.hops, decay,
                            left_out);
  };
  Flags certain = find(*leak.raw, kRoomDecay, &copies);
  Flags likely = find(*leak.raw, kRoomDecay, nullptr);
  if (leak.cancelled) {
    Gains gains = *leak.raw;
    for (float& gain : gains) gain -= kCancelledDoubt;
    const Flags left_over =
        both(find(*leak.cancelled, kRoomDecay, &copies), sides.cancelled[channel]);
    certain = either(certain, both(find(gains, kCancelledDecay, &copies), left_over));
    likely = either(likely, left_over);
  }
  const Flags far = inverted(widened(certain, kBesideHops, kBesideHops));
  return either(certain, both(likely, inverted(without_short_runs(far, kBetweenHops))));
}

}  // namespace melisma::io
