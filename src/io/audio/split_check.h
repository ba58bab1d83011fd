#pragma once

#include "io/audio/echo_canceller.h"
#include "io/audio/parties.h"

namespace melisma::io {

/// Whether a split that gave these `lanes` would part a voice from the other side, and not give it
/// twice. Instruments rise and fall as syllables do, so this runs Silero. That misses a whisper,
/// which is known by its lack of pitch. `are_two` says that both `parties` have syllables.
bool parts_a_voice(const Lanes& lanes, const Sides& sides, const Parties& parties, bool are_two);

}  // namespace melisma::io
