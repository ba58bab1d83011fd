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

  int64_t now() const { return first_frame_ + std::ssize(loudness_); }
  /// Speech that is found later begins no earlier than this.
  int64_t settled() const;
  /// In order, and not empty.
  const std::vector<FrameRange>& speech() const { return speech_; }
  std::span<const float> samples(const FrameRange& range) const;
  /// Its speech may be empty.
  Excerpt excerpt(const FrameRange& range) const;
  /// Lets go of the audio before a frame, and of its speech.
  void forget_before(int64_t frame);

 private:
  struct Detection {
    Leveller leveller;
    VoiceDetector detector;
    SpeechRegionFinder finder;
  };

  void add(FrameRange region);

  Tally& tally_;
  SecondOpinion second_opinion_;
  std::unique_ptr<Detection> detection_;
  std::vector<FrameRange> speech_;
  int64_t speech_end_ = 0;     // Of the latest, even if it is forgotten.
  int64_t next_opinion_ = 0;   // None is asked for before this frame,
  int64_t trusted_until_ = 0;  // and until this one a whisper goes on without.
  int64_t first_frame_ = 0;    // Of the next two.
  std::vector<float> samples_;
  std::vector<float> loudness_;
};

}  // namespace melisma
