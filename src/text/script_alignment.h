#pragma once

#include "text/script_index.h"

namespace melisma {

/// Puts a segment for each line of a script in place of those that were heard, which have words.
/// `warn` hears of text that was not spoken, and of audio that has no text. Throws Error (text) if
/// the two have too little in common.
std::vector<Segment> align_script(const ScriptIndex& index, std::span<const Segment> heard,
                                  double duration, const WarningHandler& warn);

}  // namespace melisma
