#include "io/audio/echo_canceller.h"

#include <algorithm>
#include <numeric>

namespace melisma::io {
namespace {

constexpr float kClearGain = 3;  // Decibels.

/// For each hop, the decibels by which taking away the echo makes the victim quieter.
Levels find_gains(std::span<const float> victim, std::span<const float> echo) {
  Levels gains;
  std::array<float, kHop> rest;
  for (size_t start = 0; start < victim.size(); start += kHop) {
    for (int i = 0; i < kHop; ++i) rest[i] = victim[start + i] - echo[start + i];
    const PairLevels levels = levels_of(&victim[start], rest.data());
    gains.push_back(levels.first - levels.second);
  }
  return gains;
}

/// How much a path takes away in all, or 0 if that may be chance or is more than a leak.
float worth_of(const EchoPath& path, std::span<const float> source, std::span<const float> victim) {
  constexpr int kMinClearHops = hops_in(0.4);
  /// A louder copy is sound that the channels share.
  constexpr double kMaxEchoPower = 0.2;
  const std::vector echo = path.echo_of(source);
  const auto energy_of = [](std::span<const float> samples) {
    return std::inner_product(samples.begin(), samples.end(), samples.begin(), 0.0);
  };
  if (energy_of(echo) > kMaxEchoPower * energy_of(source)) return 0;
  Levels gains = find_gains(victim, echo);
  std::erase_if(gains, [](float gain) { return gain < kClearGain; });
  return std::ssize(gains) < kMinClearHops ? 0 : std::accumulate(gains.begin(), gains.end(), 0.0f);
}

/// A line's echo may come, go or move, so it is taken away only where that leaves less. Returns the
/// hops around which it leaves clearly less.
Flags subtract(std::span<const float> echo, std::span<float> victim) {
  constexpr int kReach = hops_in(0.15);
  const Levels gains = find_gains(victim, echo);
  const int hops = static_cast<int>(gains.size());
  Flags is_absent(hops);
  Flags is_clear(hops);
  for (int t = 0; t < hops; ++t) {
    const float sum = std::accumulate(gains.begin() + std::max(t - kReach, 0),
                                      gains.begin() + std::min(t + kReach + 1, hops), 0.0f);
    is_absent[t] = sum <= 0;
    is_clear[t] = sum > kClearGain * (2 * kReach + 1);
  }
  std::ranges::transform(victim, gated(echo, is_absent, 0, hops), victim.begin(), std::minus());
  return is_clear;
}

std::span<const float> hops_of(const Backlog& backlog, int lane, int from) {
  return backlog.lane(lane).subspan(from * kHop, (backlog.hops() - from) * kHop);
}

}  // namespace

void EchoCanceller::learn(const Backlog& backlog, int from) {
  const std::array lanes = {hops_of(backlog, 0, from), hops_of(backlog, 1, from)};
  const std::array delays = find_echo_delays(lanes[0], lanes[1]);
  for (int side = 0; side < 2; ++side) {
    if (!delays[side]) continue;
    delays_[side] = delays[side];
    const std::span source = lanes[side];
    const std::span victim = lanes[1 - side];
    EchoPath path(*delays[side]);
    path.fit(source, victim);
    const float to_beat = paths_[side] ? worth_of(*paths_[side], source, victim) : 0;
    if (worth_of(path, source, victim) > to_beat) paths_[side] = path;
  }
}

Sides EchoCanceller::cancel(const Backlog& backlog) const {
  Sides sides;
  sides.raw = {hops_of(backlog, 0, 0), hops_of(backlog, 1, 0)};
  sides.levels = backlog.levels();
  sides.echo_delays = delays_;
  for (int side = 0; side < 2; ++side) {
    std::vector<float>& samples = sides.samples[side];
    samples.assign(sides.raw[side].begin(), sides.raw[side].end());
    sides.cancelled[side].resize(backlog.hops());
    const std::optional<EchoPath>& path = paths_[1 - side];
    if (!path) continue;
    sides.cancelled[side] = subtract(path->echo_of(sides.raw[1 - side]), samples);
    for (int t = 0; t < backlog.hops(); ++t) sides.levels[side][t] = level_of(&samples[t * kHop]);
  }
  return sides;
}

}  // namespace melisma::io
