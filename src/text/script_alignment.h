#pragma once

#include "text/script_times.h"

namespace melisma {

/// A segment for each line of a script. `warn` hears of text that was not spoken, and of audio that
/// has no text. Throws Error (text) if the two have too little in common.
std::vector<Segment> align_script(const ScriptIndex& index, const HeardSpeech& speech,
                                  const WarningHandler& warn);

}  // namespace melisma
