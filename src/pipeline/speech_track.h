#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "pipeline/held_audio.h"
#include "pipeline/voice_finder.h"

namespace melisma {

/// Whether the recogniser hears words in a few seconds of audio or, if it cannot tell, in the whole
/// phrase that they are from.
using SecondOpinion =
    std::function<bool(std::span<const float> sample, std::span<const float> phrase)>;

/// The recent part of a stream, and where it has speech, in frames from its start. Without voice
/// detection, all of it has.
class SpeechTrack {
 public:
  /// `second_opinion`, unless empty, is asked about sound in which the detector hears no voice but
  /// that might be speech, such as a whisper. `helpers` are the detector's.
  SpeechTrack(const std::optional<VadOptions>& vad, SecondOpinion second_opinion, Tally& tally,
              int helpers = 0);

  void push(std::span<const float> samples);
  /// Settles all that the samples so far can.
  void catch_up();
  void finish();

  /// Before this frame, nothing will change.
  int64_t settled() const { return std::max(settled_, quiet_until_); }
  /// In order, unpadded, not empty, and cut to settled().
  std::vector<FrameRange> regions() const;
  const HeldAudio& audio() const { return audio_; }
  /// Lets go of the audio before a settled frame, and of the regions that end by it.
  void forget_before(int64_t frame);

 private:
  void settle(std::span<const FrameRange> voices, bool at_end);
  /// Moves settled() on through the gap between voices that it is in, which has come to `end`.
  void settle_gap(int64_t end, bool is_whole);
  /// `end` is as above.
  void add_fringe_after_voice(int64_t end);
  void add_fringe_before_voice(int64_t voice_begin);
  void add(const FrameRange& region);

  SecondOpinion second_opinion_;
  std::unique_ptr<VoiceFinder> finder_;
  double min_speech_;
  std::vector<FrameRange> regions_;
  int64_t settled_ = 0;
  int64_t quiet_until_ = 0;  // The gap after that still awaits its opinion, but not before this.
  /// In decibels: of the voice that ends at `settled_`, until its fringe has been looked for.
  std::optional<float> voice_peak_;
  HeldAudio audio_;
};

}  // namespace melisma
