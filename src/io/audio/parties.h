// Whether two channels each have sound of their own, judged from their levels alone.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "io/audio/hop_levels.h"

namespace melisma::io {

/// The longest echo that is looked for.
inline constexpr int kMaxEchoHops = hops_in(0.75);

struct Party {
  /// Hops in which this channel certainly has sound of its own.
  Flags speaks;
  /// How much later that sound shows in the other channel, if it does.
  int echo_hops = 0;
};

using Parties = std::array<Party, 2>;

/// Nothing if one channel is dead, or is the other one panned, delayed or heard through a room.
std::optional<Parties> find_parties(std::span<const float> left, std::span<const float> right);

/// The same where one side has speech, and the other a sound that goes on through its pauses and is
/// loud enough to get in its way.
std::optional<Parties> find_speech_beside_sound(std::span<const float> left,
                                                std::span<const float> right);

/// Whether one channel is mostly a faint copy of the other, with syllables that the copy lacks.
bool may_hide_party(std::span<const float> left, std::span<const float> right);

/// `ringing` is from `with_decay`. The most of it that can reach another channel at hop `t`, either
/// at once or by an echo.
float reaching(std::span<const float> ringing, int t, int echo_hops);

}  // namespace melisma::io
