#pragma once

#include "io/audio/backlog.h"
#include "models/voice_detector.h"

namespace melisma::io {

/// Where Silero hears a voice in one lane of a backlog. Each sample is looked at once.
class VoiceFlags {
 public:
  explicit VoiceFlags(int lane) : lane_(lane) {}

  /// For each of the backlog's hops, of which `given` in all have been given.
  Flags of(const Backlog& backlog, int64_t given);

 private:
  int lane_;
  VoiceDetector detector_;
  int64_t heard_ = 0;  ///< Hops, counted as `given` is, as is the next.
  int64_t first_ = 0;  ///< Of the flags.
  Flags flags_;
};

}  // namespace melisma::io
