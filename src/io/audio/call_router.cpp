#include "io/audio/call_router.h"

#include <algorithm>
#include <cmath>

namespace melisma::io {
namespace {

constexpr int kStepHops = hops_in(5);
/// Less shared sound than this is a tone or a chance, and changes nothing.
constexpr int kMinCommonHops = hops_in(1);
/// The channels must share nothing for this long to be split.
constexpr int kMinApartHops = hops_in(10);

/// Hops in which one source is in the middle: alike in both channels, and more than a background.
Flags find_common(const Backlog& backlog) {
  // Crosstalk correlates the channels too, and the more so the more their levels differ.
  constexpr float kMinCorrelation = 0.6f;
  constexpr float kCorrelationPerDecibel = 0.03f;
  constexpr float kMaxImbalance = 10;  // Decibels, as are the next two.
  constexpr float kRange = 25;
  constexpr float kRise = 6;
  constexpr int kMinRunHops = 4;
  const Levels& left = backlog.levels(0);
  const Levels& right = backlog.levels(1);
  Flags common(left.size());
  for (size_t t = 0; t < common.size(); ++t) {
    const float imbalance = std::abs(left[t] - right[t]);
    common[t] = imbalance < kMaxImbalance &&
                backlog.correlations()[t] > kMinCorrelation + kCorrelationPerDecibel * imbalance;
  }
  const Flags lively =
      find_lively(left, kRise, std::max(top_level(left), top_level(right)) - kRange);
  for (size_t t = 0; t < common.size(); ++t) common[t] &= lively[t];
  return without_short_runs(std::move(common), kMinRunHops);
}

int first_of(const Flags& flags, int from) {
  return static_cast<int>(std::find(flags.begin() + from, flags.end(), 1) - flags.begin());
}

/// The first hop from `from` to `to` around which both channels pause, or else the quietest.
int find_pause(const Backlog& backlog, int from, int to) {
  constexpr int kReach = hops_in(0.12);
  constexpr float kPauseDepth = -30;  // Decibels against the top level of a channel.
  const std::array tops = {top_level(backlog.levels(0)), top_level(backlog.levels(1))};
  int best = from;
  float best_level = INFINITY;
  for (int t = from; t <= to && best_level > kPauseDepth; ++t) {
    float level = kSilentLevel;
    for (int near = std::max(t - kReach, 0); near < std::min(t + kReach, backlog.hops()); ++near) {
      level =
          std::max({level, backlog.levels(0)[near] - tops[0], backlog.levels(1)[near] - tops[1]});
    }
    if (level < best_level) std::tie(best, best_level) = std::pair(t, level);
  }
  return best;
}

/// The parties in the hops from `from` on.
std::optional<Parties> find_parties_from(const Backlog& backlog, int from) {
  std::optional<Parties> parties = find_parties(std::span(backlog.levels(0)).subspan(from),
                                                std::span(backlog.levels(1)).subspan(from));
  if (parties) {
    for (Party& party : *parties) party.speaks.insert(party.speaks.begin(), from, 0);
  }
  return parties;
}

int end_of_step(const Backlog& backlog) {
  return backlog.is_closed() ? std::min(backlog.first() + 2 * kStepHops, backlog.hops())
                             : backlog.first() + kStepHops;
}

/// Where the shared sound ends, or 0 if there is next to none.
int end_of_common(const Flags& common) {
  if (count_of(common) < std::min<int>(kMinCommonHops, static_cast<int>(common.size()) / 20))
    return 0;
  // Stray hops at the end do not count.
  int end = static_cast<int>(common.size());
  for (int passed = 0; end > 0 && passed < kMinCommonHops / 4; --end) passed += common[end - 1];
  return end;
}

}  // namespace

void CallRouter::step(Backlog& backlog, std::deque<AudioBlock>& blocks) {
  if (gate_) {
    step_split(backlog, blocks);
  } else {
    step_mixed(backlog, blocks);
  }
}

void CallRouter::step_mixed(Backlog& backlog, std::deque<AudioBlock>& blocks) {
  const int end = end_of_step(backlog);
  std::optional<Parties> parties = find_parties_from(backlog, 0);
  const int apart = parties ? end_of_common(find_common(backlog)) : 0;
  if (apart > 0) {
    const bool is_long = backlog.hops() - apart >= std::min(kMinApartHops, 2 * backlog.hops() / 3);
    parties = is_long ? find_parties_from(backlog, apart) : std::nullopt;
  }
  if (!parties || apart >= end) return backlog.give_mix(end, blocks);

  int change = 0;  // The very start needs no pause.
  if (apart > 0 || backlog.first() > 0) {
    const int from = std::max(apart, backlog.first());
    const int second_voice =
        std::max(first_of((*parties)[0].speaks, apart), first_of((*parties)[1].speaks, apart));
    change = find_pause(backlog, from, std::max(second_voice, std::min(from + hops_in(1), end)));
  }
  // The gate learns now, since the first voice may be over by the next step.
  gate_.emplace();
  gate_->learn(backlog, *parties);
  if (change > backlog.first()) return backlog.give_mix(change, blocks);
  give_split(backlog, end, blocks);
}

void CallRouter::step_split(Backlog& backlog, std::deque<AudioBlock>& blocks) {
  const int first = backlog.first();
  const Flags common = find_common(backlog);
  const int shared = first_of(common, first);
  const int span = std::min(kMinApartHops, backlog.hops() - shared);
  if (shared < end_of_step(backlog) + hops_in(2) &&
      count_of(std::span(common).subspan(shared, span)) >= 2 * kMinCommonHops) {
    const int change = find_pause(backlog, std::max(first, shared - hops_in(2)), shared);
    if (change > first) give_split(backlog, change, blocks);
    gate_.reset();
    // Going on for a moment keeps it from splitting again on the spot.
    return backlog.give_mix(std::min(backlog.first() + hops_in(1), backlog.hops()), blocks);
  }
  if (count_of(common) < kMinCommonHops) {
    if (const std::optional parties = find_parties_from(backlog, 0))
      gate_->learn(backlog, *parties);
  }
  give_split(backlog, end_of_step(backlog), blocks);
}

void CallRouter::give_split(Backlog& backlog, int end, std::deque<AudioBlock>& blocks) {
  const std::array samples = gate_->pass(backlog, end, find_common(backlog));
  const std::array<Backlog::Voice, 2> voices = {{{0, samples[0]}, {1, samples[1]}}};
  backlog.give(end, voices, blocks);
}

}  // namespace melisma::io
