// How the times of subtitles that are out of sync map to those of the speech. All are seconds.
#pragma once

#include <span>
#include <vector>

namespace melisma {

/// When a cue was written to start, and when its speech does.
struct CueAnchor {
  size_t line = 0;
  double written = 0;
  double heard = 0;
};

/// Holds from one line to another, both of which are anchors.
struct ClockPiece {
  size_t first_line = 0;
  size_t last_line = 0;
  double offset = 0;
  double rate = 1;

  double operator()(double written) const { return offset + rate * written; }
};

/// In order, and not empty unless the anchors are. A piece ends where a scene was cut or added.
std::vector<ClockPiece> fit_clock(std::span<const CueAnchor> anchors);

}  // namespace melisma
