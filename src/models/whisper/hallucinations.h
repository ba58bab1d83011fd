// openai/whisper's rule for text that was invented in silence.
#pragma once

#include <optional>
#include <vector>

#include "melisma/transcript.h"
#include "text/frames.h"

namespace melisma::whisper {

struct SilenceRule {
  double threshold;  ///< Seconds of silence around text that make it suspect.
  FrameRange window;
  int64_t audio_frames;
  double speech_end;  ///< Of the speech before the window.

  /// Drops the first anomalous segment that has silence on both sides, and all after it. If it did,
  /// returns the frame at which to go on.
  std::optional<int64_t> apply(std::vector<Segment>& segments) const;
};

}  // namespace melisma::whisper
