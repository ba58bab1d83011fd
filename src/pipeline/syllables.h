// Sound that rises and falls as speech does, whether or not the voice detector hears a voice in it.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "text/frames.h"

namespace melisma {

struct SyllabicSound {
  std::vector<FrameRange> regions;  ///< In order.
  FrameRange sample;                ///< The few seconds that are most like speech.
  FrameRange phrase;                ///< The region that they are from.
};

/// Nothing for silence, steady noise, held notes and lone sounds. `loudness` is in decibels, for
/// each frame.
std::optional<SyllabicSound> find_syllabic_sound(std::span<const float> loudness);

/// `loudness` leads away from a voice that peaks at `voice` decibels. This gives the frames of a
/// brief run of at least `fewest` syllables that adjoins it and is about as loud, or none. The
/// detector misses such words at the edge of a whisper. Music goes on for longer.
FrameRange find_fringe(std::span<const float> loudness, float voice, size_t fewest);

/// The frames at the start that are in no region of that, whatever comes after `loudness`.
int64_t frames_before_syllables(std::span<const float> loudness);

}  // namespace melisma
