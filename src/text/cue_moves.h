#pragma once

#include <span>

#include "melisma/script.h"

namespace melisma {

/// What was heard of a line of a script.
struct HeardLine {
  bool has_words = false;  ///< That anybody would say, unlike `[music]`.
  bool is_heard = false;
  bool start_is_sure = false;  ///< Its first word was heard as it is written,
  bool end_is_sure = false;    ///< and its last.
};

/// For a script whose lines have times. Takes a segment for each, timed by its speech if that was
/// heard, and gives it the times of its cue on the clock of the audio. One that has no place there
/// lasts no time.
void move_cues(std::span<const ScriptLine> lines, std::span<const HeardLine> heard, double duration,
               std::span<Segment> segments);

}  // namespace melisma
