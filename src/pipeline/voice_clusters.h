// Which of the voices in a recording's windows are one person's.
#pragma once

#include <span>
#include <vector>

#include "melisma/audio.h"

namespace melisma {

/// Of length 1.
using VoiceDirection = std::vector<float>;

VoiceDirection normalised(std::vector<float> vector);
/// The cosine.
float likeness(std::span<const float> one, std::span<const float> other);

struct VoicePrint {
  VoiceDirection direction;
  double seconds = 0;  ///< For which the voice was alone in its window.
  AudioOrigin origin = {};
};

/// As above, but less for two tracks or channels, which seldom carry the same person.
float likeness(const VoicePrint& one, const VoicePrint& other);

/// The mean print of each speaker, with the sum of their seconds. There are at most `most`, and at
/// least `fewest` if there are so many prints. Time and memory are linear in the prints.
std::vector<VoicePrint> find_speakers(std::span<const VoicePrint* const> prints, size_t fewest,
                                      size_t most);

}  // namespace melisma
