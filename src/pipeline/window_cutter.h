#pragma once

#include <optional>
#include <span>
#include <vector>

#include "pipeline/excerpt.h"
#include "pipeline/speech_track.h"

namespace melisma {

/// Cuts a stream into excerpts at its pauses, packing as much speech into each as fits and leaving
/// out the silence between them. It holds about two windows of audio, and what the
/// detector's helpers have in hand.
class WindowCutter {
 public:
  /// The stream begins at frame `origin` of the whole audio. No excerpt has more than `longest`.
  WindowCutter(int64_t origin, int64_t longest, const std::optional<VadOptions>& vad,
               SecondOpinion second_opinion, Tally& tally, int helpers = 0);

  void push(std::span<const float> samples) { track_.push(samples); }
  void catch_up() { track_.catch_up(); }
  void finish();
  /// The next excerpt, once enough has been pushed to know it. `samples` shows its audio until the
  /// next call.
  std::optional<Excerpt> next(std::span<const float>& samples);
  /// No later excerpt starts before this frame of the whole audio.
  int64_t position() const { return origin_ + first_frame_; }

 private:
  int64_t origin_;
  int64_t longest_;
  bool detects_;
  int64_t padding_;
  SpeechTrack track_;
  int64_t first_frame_ = 0;  // In the stream, of what is not yet cut.
  bool finished_ = false;
};

}  // namespace melisma
