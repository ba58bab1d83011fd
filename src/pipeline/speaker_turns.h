// From the voices of windows to the turns of a recording's speakers.
#pragma once

#include "pipeline/window_voices.h"
#include "text/speaker_labels.h"

namespace melisma {

struct HeardStretch {
  AudioOrigin origin;
  double start = 0;  ///< In seconds.
  std::vector<WindowVoices> windows = {};
};

/// Appends the turns of a stretch. Their speakers are indices of `speakers`.
void add_turns(const HeardStretch& stretch, std::span<const VoicePrint> speakers,
               std::vector<NumberedTurn>& turns);

}  // namespace melisma
