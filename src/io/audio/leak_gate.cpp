#include "io/audio/leak_gate.h"

#include <algorithm>
#include <cmath>
#include <numbers>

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
constexpr float kMaxGainRise = 2;

constexpr int kMinOwnBands = 2;
constexpr int kMinOwnHops = 3;
// The weak edges of words lie this close to their vowels.
constexpr int kHopsBefore = hops_in(0.16);
constexpr int kHopsAfter = hops_in(0.24);
constexpr int kRingingHops = hops_in(0.6);
/// Enough beyond a step to hold a pause, which shows the noise.
constexpr int kContextHops = hops_in(5);

/// Copies hops from `first` to `end`, fading out and in within the open hops beside closed ones.
std::vector<float> gated(std::span<const float> lane, const Flags& closed, int first, int end) {
  std::vector<float> samples(static_cast<size_t>(end - first) * kHop);
  for (int t = first; t < end; ++t) {
    if (closed[t]) continue;
    const bool fades_in = t > 0 && closed[t - 1];
    const bool fades_out = t + 1 < std::ssize(closed) && closed[t + 1];
    for (int i = 0; i < kHop; ++i) {
      const float rise = static_cast<float>(i) / kHop;
      samples[(t - first) * kHop + i] =
          lane[t * kHop + i] * (fades_in ? rise : 1) * (fades_out ? 1 - rise : 1);
    }
  }
  return samples;
}

}  // namespace

LeakGate::LeakGate() {
  static_assert(kBandEdges.size() == kBands + 1);
  AVTXContext* transform = nullptr;
  const float scale = 1;
  av_tx_init(&transform, &run_transform_, AV_TX_FLOAT_FFT, 0, kWindow, &scale, 0);
  transform_ = own(transform);
  for (int i = 0; i < kWindow; ++i) {
    window_[i] =
        static_cast<float>(1 - std::cos(2 * std::numbers::pi * (i + 0.5) / kWindow)) / kWindow;
  }
}

void LeakGate::learn(const Backlog& backlog, const Parties& parties) {
  const std::array bands = measure(backlog, backlog.hops());
  for (int source = 0; source < 2; ++source) learn_leak(source, bands, parties[source]);
}

std::array<std::vector<float>, 2> LeakGate::pass(const Backlog& backlog, int end,
                                                 const Flags& common) {
  const std::array bands = measure(backlog, std::min(end + kContextHops, backlog.hops()));
  std::array own = {find_own(bands[0], bands[1], *leaks_[1]),
                    find_own(bands[1], bands[0], *leaks_[0])};
  const Flags shared = widened(common, kHopsBefore, kHopsAfter);
  for (size_t t = 0; t < own[0].size(); ++t) {
    own[0][t] |= common[t];
    own[1][t] &= !shared[t];
  }
  std::array<std::vector<float>, 2> samples;
  for (int channel = 0; channel < 2; ++channel) {
    const int other = 1 - channel;
    Flags closed = widened(own[other], kHopsBefore, leaks_[other]->hops + kRingingHops);
    const Flags needed = widened(own[channel], kHopsBefore, kHopsAfter);
    for (size_t t = 0; t < closed.size(); ++t) closed[t] &= !needed[t];
    samples[channel] = gated(backlog.lane(channel), closed, backlog.first(), end);
  }
  return samples;
}

/// One complex transform serves both channels, as its real and its imaginary part.
std::array<LeakGate::Spectrogram, 2> LeakGate::measure(const Backlog& backlog, int hops) const {
  std::array<Spectrogram, 2> bands;
  alignas(64) std::array<AVComplexFloat, kWindow> samples;
  alignas(64) std::array<AVComplexFloat, kWindow> bins;
  const std::span left = backlog.lane(0);
  const std::span right = backlog.lane(1);
  for (int t = 0; t < hops; ++t) {
    for (int i = 0; i < kWindow; ++i) {
      const int64_t at = std::clamp<int64_t>(t * kHop - kHop / 2 + i, 0, std::ssize(left) - 1);
      samples[i] = {left[at] * window_[i], right[at] * window_[i]};
    }
    run_transform_(transform_.get(), bins.data(), samples.data(), sizeof(AVComplexFloat));
    for (int band = 0; band < kBands; ++band) {
      std::array<float, 2> power{};
      for (int k = kBandEdges[band]; k < kBandEdges[band + 1]; ++k) {
        const AVComplexFloat a = bins[k];
        const AVComplexFloat b = bins[kWindow - k];
        power[0] += (a.re + b.re) * (a.re + b.re) + (a.im - b.im) * (a.im - b.im);
        power[1] += (a.re - b.re) * (a.re - b.re) + (a.im + b.im) * (a.im + b.im);
      }
      for (int channel = 0; channel < 2; ++channel) {
        bands[channel][band].push_back(decibels(power[channel]));
      }
    }
  }
  return bands;
}

void LeakGate::learn_leak(int source, const std::array<Spectrogram, 2>& bands, const Party& party) {
  constexpr double kLoudShare = 0.5;
  constexpr double kLeakShare = 0.2;
  const int hops = static_cast<int>(party.speaks.size());
  Leak leak{{}, party.echo_hops};
  for (int band = 0; band < kBands; ++band) {
    const Levels& cause = bands[source][band];
    const Levels& effect = bands[1 - source][band];
    Levels spoken;
    for (int t = 0; t < hops; ++t) {
      if (party.speaks[t]) spoken.push_back(cause[t]);
    }
    const float loud = quantile(std::move(spoken), kLoudShare);
    Levels ratios;
    for (int t = 0; t < hops; ++t) {
      if (!party.speaks[t] || cause[t] < loud) continue;
      ratios.push_back(effect[std::min(t + leak.hops, hops - 1)] - cause[t]);
    }
    float gain = quantile(std::move(ratios), kLeakShare);
    if (leaks_[source]) gain = std::min(gain, leaks_[source]->gains[band] + kMaxGainRise);
    leak.gains[band] = std::max(gain, kMinGain);
  }
  leaks_[source] = leak;
}

Flags LeakGate::find_own(const Spectrogram& victim, const Spectrogram& source, const Leak& leak) {
  constexpr double kNoiseShare = 0.15;
  const int hops = static_cast<int>(victim[0].size());
  Spectrogram leaked;
  Levels loudest(hops, kSilentLevel);
  for (int band = 0; band < kBands; ++band) {
    const Levels ringing = with_decay(source[band]);
    for (int t = 0; t < hops; ++t) {
      leaked[band].push_back(reaching(ringing, t, leak.hops) + leak.gains[band]);
      loudest[t] = std::max(loudest[t], leaked[band][t]);
    }
  }
  std::vector<int> own_bands(hops);
  for (int band = 0; band < kBands; ++band) {
    const float noise = quantile(victim[band], kNoiseShare);
    for (int t = 0; t < hops; ++t) {
      const float explained = std::max(leaked[band][t], loudest[t] + kSpill);
      own_bands[t] += victim[band][t] > std::max(explained + kLeakMargin, noise + kNoiseMargin);
    }
  }
  Flags own(hops);
  for (int t = 0; t < hops; ++t) own[t] = own_bands[t] >= kMinOwnBands;
  return without_short_runs(std::move(own), kMinOwnHops);
}

}  // namespace melisma::io
