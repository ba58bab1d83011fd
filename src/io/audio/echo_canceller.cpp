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

/// The hops around which the mean gain is more than `least`.
Flags over(const Levels& gains, float least) {
  constexpr int kReach = hops_in(0.15);
  const int hops = static_cast<int>(gains.size());
  Flags flags(hops);
  for (int t = 0; t < hops; ++t) {
    flags[t] = std::accumulate(gains.begin() + std::max(t - kReach, 0),
                               gains.begin() + std::min(t + kReach + 1, hops),
                               0.0f) > least * (2 * kReach + 1);
  }
  return flags;
}

/// A line's echo may come, go or move, so it is taken away only where that leaves less. Returns the
/// hops around which it leaves clearly less.
Flags subtract(std::span<const float> echo, std::span<float> victim) {
  const Levels gains = find_gains(victim, echo);
  const std::vector present = gated(echo, inverted(over(gains, 0)), 0, std::ssize(gains));
  std::ranges::transform(victim, present, victim.begin(), std::minus());
  return over(gains, kClearGain);
}

/// The sum of the levels of the hops that a suppressor leaves.
float level_after(const EchoSuppressor& suppressor, std::span<const float> source,
                  std::vector<float> victim) {
  suppressor.apply(source, victim);
  float sum = 0;
  for (size_t start = 0; start < victim.size(); start += kHop) sum += level_of(&victim[start]);
  return sum;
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
    std::vector<float> rest(victim.begin(), victim.end());
    if (paths_[side]) subtract(paths_[side]->echo_of(source), rest);
    suppressors_[side] = EchoSuppressor::fit(source, rest, *delays[side]);
    if (!paths_[side] || !suppressors_[side]) continue;
    // A path that fits a drifting echo only for a moment makes the rest of it seem faint.
    const std::optional alone = EchoSuppressor::fit(source, victim, *delays[side]);
    if (alone && level_after(*alone, source, {victim.begin(), victim.end()}) <
                     level_after(*suppressors_[side], source, std::move(rest))) {
      paths_[side].reset();
      suppressors_[side] = alone;
    }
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
    const std::optional<EchoSuppressor>& suppressor = suppressors_[1 - side];
    if (!path && !suppressor) continue;
    if (path) sides.cancelled[side] = subtract(path->echo_of(sides.raw[1 - side]), samples);
    if (suppressor) suppressor->apply(sides.raw[1 - side], samples);
    Levels gains = backlog.levels(side);
    for (int t = 0; t < backlog.hops(); ++t) {
      sides.levels[side][t] = level_of(&samples[t * kHop]);
      gains[t] -= sides.levels[side][t];
    }
    if (suppressor) sides.cancelled[side] = either(sides.cancelled[side], over(gains, kClearGain));
  }
  return sides;
}

}  // namespace melisma::io
