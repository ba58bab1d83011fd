// How loud a sound is from moment to moment, and what that says about speech.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "melisma/audio.h"

namespace melisma::io {

/// Levels are taken once in this many samples: 16 ms.
inline constexpr int kHop = 256;

constexpr int hops_in(double seconds) {
  return (static_cast<int>(seconds * kSampleRate) + kHop / 2) / kHop;
}

/// Decibels against full scale, one for each hop.
using Levels = std::vector<float>;
/// 0 or 1 for each hop.
using Flags = std::vector<uint8_t>;

inline constexpr float kSilentLevel = -300;
/// Decibels in a hop: a reverberation time of about a second.
inline constexpr float kRoomDecay = 1;

float decibels(float power);

/// The level of the kHop samples from `hop` in the band of speech, without offset or hum.
float level_of(const float* hop);

struct PairLevels {
  float first = kSilentLevel;
  float second = kSilentLevel;
  float correlation = 0;  ///< From -1 to 1.
};

PairLevels levels_of(const float* first_hop, const float* second_hop);

/// The value that `share` of the values, of which there must be some, are below.
float quantile(Levels values, double share);

/// The level that the loudest quarter of a second reaches.
float top_level(std::span<const float> levels);

/// The hops that reach `floor`, and stand `rise` decibels over a dip in the half second before them
/// and one in the half second after. Syllables do; noise, hum and most music do not.
Flags find_lively(std::span<const float> levels, float rise, float floor);

/// The most that a sound can still be heard at each hop, in a room or on a line that rings.
Levels with_decay(std::span<const float> levels, float decay = kRoomDecay);

/// Clears runs of fewer than `hops`.
Flags without_short_runs(Flags flags, int hops);

/// Clears flags that have fewer than `count`, themselves included, within `reach` hops.
Flags without_strays(const Flags& flags, int reach, int count);

/// Also sets the `before` hops ahead of each flag and the `after` hops behind it.
Flags widened(const Flags& flags, int before, int after);

Flags inverted(Flags flags);
Flags both(Flags first, const Flags& second);
Flags either(Flags first, const Flags& second);

int count_of(std::span<const uint8_t> flags);

/// Copies hops from `first` to `end`, fading out and in within the open hops beside closed ones.
std::vector<float> gated(std::span<const float> lane, const Flags& closed, int first, int end);

}  // namespace melisma::io
