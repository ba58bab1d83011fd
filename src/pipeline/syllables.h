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

/// The frames at the start that are in no region of that, whatever comes after `loudness`.
int64_t frames_before_syllables(std::span<const float> loudness);

}  // namespace melisma
