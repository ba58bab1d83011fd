#pragma once

#include <span>

#include "text/cue_rules.h"
#include "text/subtitle.h"

namespace melisma {

struct RuledCue {
  Subtitle subtitle;
  CueRules rules;
  bool is_fixed = false;  ///< Its times are the user's.
};

/// Takes cues that last as long as their speech, in the order of their starts, and gives them their
/// gaps and as much of the time to read them as is free before `latest`. Those whose speech
/// overlaps still do.
void stretch_cues(std::span<RuledCue> cues, int64_t latest);

}  // namespace melisma
