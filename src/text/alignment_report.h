#pragma once

#include <vector>

#include "text/cue_moves.h"
#include "text/units.h"

namespace melisma {

struct AlignedScript {
  const Script& script;
  std::span<const HeardLine> lines;
  std::span<const Segment> segments;  ///< One for each line.
  std::span<const Unit> heard;        ///< Those of each channel are together.
  std::vector<bool> is_used;          ///< For each of those, whether the text has something for it.
};

/// Warns of text that was not spoken, of speech that is not in the text, and of long stretches with
/// neither. Past the first few of a kind, they are only counted.
void report_alignment(const AlignedScript& aligned, const WarningHandler& warn);

}  // namespace melisma
