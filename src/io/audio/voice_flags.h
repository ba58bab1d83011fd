#pragma once

#include "io/audio/backlog.h"
#include "models/voice_detector.h"

namespace melisma::io {

/// The hops of a sound, whose top level is `top`, in which Silero hears a voice.
Flags find_voice(std::span<const float> samples, float top);

/// The hops of a sound that have no pitch: those of a whisper, and not those of an instrument.
Flags find_breath(std::span<const float> samples);

/// Where Silero hears a voice in one lane of a backlog. Each sample is looked at once.
class VoiceFlags {
 public:
  explicit VoiceFlags(int lane) : lane_(lane) {}

  /// For each of the backlog's hops.
  Flags of(const Backlog& backlog);

 private:
  int lane_;
  VoiceDetector detector_;
  int64_t heard_ = 0;  ///< Hops, counted as the given ones are, as is the next.
  int64_t first_ = 0;  ///< Of the flags.
  Flags flags_;
};

}  // namespace melisma::io
