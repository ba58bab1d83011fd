#include "io/audio/split_check.h"

#include <algorithm>

#include "io/audio/voice_flags.h"

namespace melisma::io {
namespace {

constexpr double kSeldom = 0.05;
constexpr double kPartly = 0.4;
constexpr double kMostly = 0.6;
constexpr double kWholly = 0.9;

/// What is known of one side, in shares of hops.
struct Evidence {
  double voiced;     ///< Of its own sound, a voice.
  double cancelled;  ///< Of its own sound, taken out of the other side.
  double together;   ///< Of its voice, at the same time as a voice on the other side.
};

double share_of(const Flags& hops, const Flags& chosen) {
  return static_cast<double>(count_of(both(hops, chosen))) / std::max(count_of(hops), 1);
}

/// For channels that have some sound in common: whether that is a leak, and no third source.
bool is_only_leak(const Evidence& side, const Evidence& other, bool are_two) {
  if (side.voiced >= kWholly && side.together < kSeldom) return true;
  if (!are_two) return false;
  if (side.cancelled >= kMostly) return true;
  const bool take_turns = std::max(side.together, other.together) < kPartly;
  return std::min(side.voiced, other.voiced) >= (take_turns ? kMostly : kWholly);
}

}  // namespace

bool parts_a_voice(const Lanes& lanes, const Sides& sides, const Parties& parties, bool are_two) {
  const std::array voices = {find_voice(lanes[0], top_level(sides.levels[0])),
                             find_voice(lanes[1], top_level(sides.levels[1]))};
  const auto weigh = [&](int side) {
    const Party& party = parties[side];
    return Evidence{share_of(party.speaks, voices[side]),
                    share_of(widened(party.speaks, 0, party.echo_hops), sides.cancelled[1 - side]),
                    share_of(voices[side], voices[1 - side])};
  };
  const std::array evidence = {weigh(0), weigh(1)};
  const bool are_related = sides.echo_delays[0] || sides.echo_delays[1];
  for (int side = 0; side < 2; ++side) {
    if (!are_related && share_of(parties[side].speaks, find_breath(lanes[side])) >= kWholly)
      return true;
    if (evidence[side].voiced < kMostly) continue;
    if (!are_related || is_only_leak(evidence[side], evidence[1 - side], are_two)) return true;
  }
  return false;
}

}  // namespace melisma::io
