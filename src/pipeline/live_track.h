#pragma once

#include <optional>
#include <span>
#include <vector>

#include "pipeline/speech_track.h"

namespace melisma {

/// As SpeechTrack, but with no look ahead: speech that may still go on counts up to the present.
/// Frames count from the start of what is pushed.
class LiveTrack {
 public:
  LiveTrack(const std::optional<VadOptions>& vad, SecondOpinion second_opinion, Tally& tally);

  void push(std::span<const float> samples);
  /// Looks for speech that the detector is deaf to, which may take the model a moment.
  void seek_whispers();

  int64_t now() const { return audio_.frames().end; }
  /// Speech that is found later begins no earlier than this.
  int64_t settled() const;
  /// In order, and not empty.
  const std::vector<FrameRange>& speech() const { return speech_; }
  std::span<const float> samples(const FrameRange& range) const { return audio_.samples(range); }
  /// Its speech may be empty.
  Excerpt excerpt(const FrameRange& range) const;
  /// Lets go of the audio before a frame, and of its speech.
  void forget_before(int64_t frame);

 private:
  void add(FrameRange region);

  SecondOpinion second_opinion_;
  std::unique_ptr<VoiceFinder> finder_;
  std::vector<FrameRange> speech_;
  int64_t speech_end_ = 0;     // Of the latest, even if it is forgotten.
  int64_t next_opinion_ = 0;   // None is asked for before this frame,
  int64_t trusted_until_ = 0;  // and until this one a whisper goes on without.
  HeldAudio audio_;
};

}  // namespace melisma
