#include "io/audio/call_router.h"

#include <algorithm>
#include <cmath>

#include "io/audio/shared_sound.h"
#include "io/audio/split_check.h"

namespace melisma::io {
namespace {

constexpr int kMixedStepHops = hops_in(5);
/// Longer, as each such step analyses the whole backlog.
constexpr int kSplitStepHops = hops_in(10);
/// Less shared sound than this is a tone or a chance, and changes nothing.
constexpr int kMinSharedHops = hops_in(1);
/// The channels must share nothing for this long to be split.
constexpr int kMinApartHops = hops_in(10);

/// A search of the samples covers the look-ahead, and is repeated before much of that is used up.
constexpr int kSearchHops = hops_in(20);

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

/// One of the tests of parties.h, on the hops from `from` on.
template <class Find>
std::optional<Parties> find_from(const Find& find, const std::array<Levels, 2>& levels, int from) {
  std::optional<Parties> parties =
      find(std::span(levels[0]).subspan(from), std::span(levels[1]).subspan(from));
  if (parties) {
    for (Party& party : *parties) party.speaks.insert(party.speaks.begin(), from, 0);
  }
  return parties;
}

/// Levels alone settle ordinary stereo, at next to no cost.
bool may_be_call(const Backlog& backlog, int from) {
  const std::span left = std::span(backlog.levels(0)).subspan(from);
  const std::span right = std::span(backlog.levels(1)).subspan(from);
  return find_parties(left, right) || find_speech_beside_sound(left, right) ||
         may_hide_party(left, right);
}

int end_of_step(const Backlog& backlog, int hops) {
  return std::min(backlog.first() + (backlog.is_closed() ? 2 * hops : hops), backlog.hops());
}

/// Where the shared sound ends, or 0 if there is next to none.
int end_of_shared(const Flags& shared) {
  if (count_of(shared) < std::min<int>(kMinSharedHops, static_cast<int>(shared.size()) / 20))
    return 0;
  // Stray hops at the end do not count.
  int end = static_cast<int>(shared.size());
  for (int passed = 0; end > 0 && passed < kMinSharedHops / 4; --end) passed += shared[end - 1];
  return end;
}

/// Where the channels cease to share their sound, if that is for long enough.
std::optional<int> find_parting(const Backlog& backlog, const Flags& shared) {
  const int apart = end_of_shared(shared);
  const bool is_long = backlog.hops() - apart >= std::min(kMinApartHops, 2 * backlog.hops() / 3);
  return is_long ? std::optional(apart) : std::nullopt;
}

}  // namespace

void CallRouter::step(Backlog& backlog, std::deque<AudioBlock>& blocks) {
  if (!call_) {
    const int change = find_call(backlog).value_or(end_of_step(backlog, kMixedStepHops));
    if (change > backlog.first()) return backlog.give_mix(change, blocks);
  }
  step_split(backlog, blocks);
}

std::optional<int> CallRouter::find_call(const Backlog& backlog) {
  // The last moments are too little to judge alone, and were judged with what came before.
  const bool is_tail = backlog.first() > 0 && backlog.hops() - backlog.first() < kMixedStepHops;
  if (is_tail || backlog.given() < next_search_ || !may_be_call(backlog, 0)) return {};
  const int end = end_of_step(backlog, kMixedStepHops);
  std::optional<int> apart = find_parting(backlog, find_plainly_shared(backlog));
  if (!apart || *apart >= end || (*apart > 0 && !may_be_call(backlog, *apart))) return {};

  next_search_ = backlog.given() + kSearchHops;
  Call call;
  call.canceller.learn(backlog, *apart);
  const Sides sides = call.canceller.cancel(backlog);
  const Flags shared = find_shared(backlog, sides);
  apart = find_parting(backlog, shared);
  if (!apart) return {};
  if (*apart >= end) {
    next_search_ = backlog.given() + *apart - end;
    return {};
  }
  std::optional<Parties> parties = find_from(find_parties, sides.levels, *apart);
  if (!parties) parties = find_from(find_parties, backlog.levels(), *apart);
  const bool are_two = parties.has_value();
  if (!parties) parties = find_from(find_speech_beside_sound, sides.levels, *apart);
  if (!parties) return {};
  // The gate learns now, since the first voice may be over by the next step.
  call.gate.learn(sides, *parties);
  // Without two parties to learn from, the gate's word is not taken for what is only a leak.
  const Lanes lanes = are_two ? call.gate.pass(sides, 0, backlog.hops(), shared) : sides.samples;
  if (!parts_a_voice(lanes, sides, *parties, are_two)) return {};
  call_ = call;

  if (*apart == 0 && backlog.first() == 0) return 0;  // The very start needs no pause.
  const int from = std::max(*apart, backlog.first());
  const int second =
      std::max(first_of((*parties)[0].speaks, *apart), first_of((*parties)[1].speaks, *apart));
  return find_pause(backlog, from, std::max(second, std::min(from + hops_in(1), end)));
}

void CallRouter::step_split(Backlog& backlog, std::deque<AudioBlock>& blocks) {
  const int first = backlog.first();
  if (backlog.given() >= next_search_) {
    call_->canceller.learn(backlog, 0);
    next_search_ = backlog.given() + kSearchHops;
  }
  const Sides sides = call_->canceller.cancel(backlog);
  const Flags shared = find_shared(backlog, sides);
  const auto give_split = [&](int end) {
    const std::array samples = call_->gate.pass(sides, first, end, shared);
    const std::array<Backlog::Voice, 2> voices = {{{0, samples[0]}, {1, samples[1]}}};
    backlog.give(end, voices, blocks);
  };

  const int step_end = end_of_step(backlog, kSplitStepHops);
  const int joined = first_of(shared, first);
  const int span = std::min(kMinApartHops, backlog.hops() - joined);
  if (joined < step_end + hops_in(2) &&
      count_of(std::span(shared).subspan(joined, span)) >= 2 * kMinSharedHops) {
    const int change = find_pause(backlog, std::max(first, joined - hops_in(2)), joined);
    if (change > first) give_split(change);
    call_.reset();
    next_search_ = 0;
    // Going on for a moment keeps it from splitting again on the spot.
    return backlog.give_mix(std::min(backlog.first() + hops_in(1), backlog.hops()), blocks);
  }
  if (count_of(shared) < kMinSharedHops) {
    if (const std::optional parties = find_parties(sides.levels[0], sides.levels[1]))
      call_->gate.learn(sides, *parties);
  }
  give_split(step_end);
}

}  // namespace melisma::io
