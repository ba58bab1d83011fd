#include "io/audio/echo_suppressor.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "io/audio/hop_levels.h"
#include "io/audio/pair_transform.h"

namespace melisma::io {
namespace {

constexpr int kEchoFrame = 2 * kHop;
/// The telephone's band, which every call has, in bins of 31.25 Hz.
constexpr int kFirstBin = 8;
constexpr int kEndBin = 108;
constexpr float kTiny = 1e-20f;

float sum_of_band(std::span<const float> powers) {
  return std::reduce(powers.begin() + kFirstBin, powers.begin() + kEndBin);
}

}  // namespace

struct EchoSuppressor::Frame {
  Causes causes{};
  Powers heard{};
};

/// One for each hop, in order.
class EchoSuppressor::Frames {
 public:
  Frames(std::span<const float> source, std::span<const float> victim, int delay)
      : source_(source), victim_(victim), delay_(delay) {}

  const Frame& next() {
    constexpr float kShortRing = 0.5f;  // Of the power, kept from hop to hop.
    constexpr float kLongRing = 0.8f;
    start_ += kHop;
    transform.forward({source_, start_ - delay_ + kHop}, {victim_, start_});
    auto& [ahead, now, short_ring, long_ring, spread] = frame_.causes;
    for (int k = 0; k < kBins; ++k) {
      short_ring[k] = kShortRing * short_ring[k] + (1 - kShortRing) * now[k] + kTiny;
      long_ring[k] = kLongRing * long_ring[k] + (1 - kLongRing) * now[k] + kTiny;
      now[k] = ahead[k];
      ahead[k] = power_of(transform.first()[k]);
      frame_.heard[k] = power_of(transform.second()[k]) + kTiny;
    }
    spread.fill(sum_of_band(now) / (kEndBin - kFirstBin));
    return frame_;
  }

  /// Of the latest frame, in the victim.
  int64_t start() const { return start_; }

  PairTransform transform{kEchoFrame, PairTransform::Window::hann};

 private:
  std::span<const float> source_;
  std::span<const float> victim_;
  int delay_;
  int64_t start_ = -kEchoFrame;
  Frame frame_;
};

EchoSuppressor::EchoSuppressor(int delay) : delay_(delay) {
  constexpr std::array<float, kCauses> kGuess = {1e-3f, 1e-2f, 3e-3f, 1e-3f, 1e-5f};
  for (int cause = 0; cause < kCauses; ++cause) weights_[cause].fill(kGuess[cause]);
}

EchoSuppressor::Powers EchoSuppressor::echo_of(const Causes& causes) const {
  Powers echo{};
  for (int cause = 0; cause < kCauses; ++cause) {
    for (int k = 0; k < kBins; ++k) echo[k] += weights_[cause][k] * causes[cause][k];
  }
  return echo;
}

/// A step towards the weights under which these frames are likeliest, as Gaussian noise of that
/// power. A band shares its weights.
void EchoSuppressor::refine(std::span<const Frame* const> frames, const Powers& noise) {
  constexpr int kBandBins = 8;
  Causes found{};
  Causes expected{};
  for (const Frame* frame : frames) {
    const Powers echo = echo_of(frame->causes);
    for (int cause = 0; cause < kCauses; ++cause) {
      for (int k = 0; k < kBins; ++k) {
        const float inverse = 1 / (echo[k] + noise[k]);
        const float share = frame->causes[cause][k] * inverse;
        expected[cause][k] += share;
        found[cause][k] += share * std::min(frame->heard[k] * inverse, 10.0f);
      }
    }
  }
  for (int cause = 0; cause < kCauses; ++cause) {
    for (int band = 0; band < kBins; band += kBandBins) {
      const auto sum = [&](const Causes& all) {
        return std::reduce(&all[cause][band], &all[cause][band] + kBandBins, kTiny);
      };
      std::fill_n(&weights_[cause][band], kBandBins,
                  weights_[cause][band] * sum(found) / sum(expected));
    }
  }
}

std::optional<EchoSuppressor> EchoSuppressor::fit(std::span<const float> source,
                                                  std::span<const float> victim, int delay) {
  constexpr int kRounds = 8;
  constexpr float kSourceRange = 1e-3f;
  /// Of the hops in which the source sounds, the victim is taken to be silent in this share.
  constexpr double kAloneShare = 0.3;
  constexpr int kMinAloneHops = hops_in(0.4);
  /// The logarithm of the mean ratio to the model, less the mean logarithm. Noise of the modelled
  /// power gives 0.58, and an unrelated voice over 2.
  constexpr float kMaxMisfit = 1.2f;
  /// A louder copy is sound that the channels share, and a fainter one is in nobody's way.
  constexpr float kMaxEchoPower = 0.2f;
  constexpr float kMinEchoPower = 3e-5f;

  Frames reader(source, victim, delay);
  std::vector<Frame> frames(victim.size() / kHop);
  for (Frame& frame : frames) frame = reader.next();
  const auto source_power = [](const Frame& frame) { return sum_of_band(frame.causes[1]); };
  float top = 0;
  std::vector<std::pair<float, const Frame*>> ranked;
  for (const Frame& frame : frames) {
    top = std::max(top, source_power(frame));
    ranked.emplace_back(sum_of_band(frame.heard), &frame);
  }
  std::ranges::sort(ranked);
  Powers noise;
  noise.fill(kTiny);
  const size_t quietest = ranked.size() / 10;
  for (size_t i = 0; i < quietest; ++i) {
    for (int k = 0; k < kBins; ++k) noise[k] += ranked[i].second->heard[k] / quietest;
  }
  std::erase_if(ranked,
                [&](auto each) { return source_power(*each.second) <= kSourceRange * top; });
  std::vector<const Frame*> alone(static_cast<size_t>(kAloneShare * ranked.size()));
  if (std::ssize(alone) < kMinAloneHops) return {};

  EchoSuppressor model(delay);
  const auto ratios_of = [&](const Frame& frame) {
    Powers ratios = model.echo_of(frame.causes);
    for (int k = 0; k < kBins; ++k) ratios[k] = frame.heard[k] / (ratios[k] + noise[k]);
    return ratios;
  };
  for (int round = 0; round < kRounds; ++round) {
    for (auto& [excess, frame] : ranked) excess = sum_of_band(ratios_of(*frame));
    std::ranges::sort(ranked);
    for (size_t i = 0; i < alone.size(); ++i) alone[i] = ranked[i].second;
    model.refine(alone, noise);
  }

  float misfit = 0;
  float echo = 0;
  float cause = 0;
  for (const Frame* frame : alone) {
    Powers ratios = ratios_of(*frame);
    misfit += std::log(sum_of_band(ratios) / (kEndBin - kFirstBin));
    for (int k = kFirstBin; k < kEndBin; ++k) ratios[k] = std::log(ratios[k]);
    misfit -= sum_of_band(ratios) / (kEndBin - kFirstBin);
    echo += sum_of_band(model.echo_of(frame->causes));
    cause += source_power(*frame);
  }
  if (misfit > kMaxMisfit * alone.size() || echo > kMaxEchoPower * cause ||
      echo < kMinEchoPower * cause) {
    return {};
  }
  return model;
}

void EchoSuppressor::apply(std::span<const float> source, std::span<float> victim) const {
  /// The fit is to the frames with least echo, and a bin's power scatters around its mean.
  constexpr float kOverrating = 4;
  constexpr float kMostTaken = 0.95f;
  std::array<float, kEchoFrame> window;  // With the transform's own, it sums to 1.
  for (int i = 0; i < kEchoFrame; ++i) {
    const float hann =
        0.5f - 0.5f * std::cos(2 * std::numbers::pi_v<float> * (i + 0.5f) / kEchoFrame);
    window[i] = kHop * hann / (hann * hann + (1 - hann) * (1 - hann));
  }
  const std::vector<float> heard(victim.begin(), victim.end());
  Frames reader(source, heard, delay_);
  Spectrum taken(kBins + 1);
  while (reader.start() + kHop < std::ssize(victim)) {
    const Frame& frame = reader.next();
    const Powers echo = echo_of(frame.causes);
    for (int k = 0; k < kBins; ++k) {
      taken[k] = reader.transform.second()[k] *
                 std::min(kOverrating * echo[k] / frame.heard[k], kMostTaken);
    }
    const std::span samples = reader.transform.inverse(taken);
    const int64_t start = reader.start();
    for (int64_t t = std::max<int64_t>(start, 0);
         t < std::min<int64_t>(start + kEchoFrame, std::ssize(victim)); ++t)
      victim[t] -= window[t - start] * samples[t - start];
  }
}

}  // namespace melisma::io
