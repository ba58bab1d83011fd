#pragma once

#include <span>
#include <vector>

#include "text/frames.h"

namespace melisma {

/// Up to a window of audio that is transcribed on its own.
struct Excerpt {
  int64_t start = 0;               ///< In frames of the whole audio. The others count from here.
  std::vector<float> loudness;     ///< Of each frame, in decibels of full scale.
  std::vector<FrameRange> speech;  ///< In order, never empty.
  int64_t next_speech = kNever;    ///< Where speech resumes after it, if it does so soon.
  bool pauses_known = true;  ///< False without voice detection, when all of it counts as speech.

  int64_t frames() const { return std::ssize(loudness); }
  int64_t speech_frames(const FrameRange& range) const;
  int64_t speech_frames() const { return speech_frames({0, frames()}); }
  /// The frame within `range` at which cutting would least hurt: in the longest pause, or else
  /// where it is quietest.
  int64_t best_cut(const FrameRange& range) const;
  /// The best cut in its middle third or, rather than inside speech, at a pause further out.
  int64_t middle_cut() const;
  /// The parts of its pauses that are more than a second from any speech.
  std::vector<FrameRange> silences() const;
  /// Its speech may be empty.
  Excerpt part(const FrameRange& range) const;
  /// Its speech in at most `count` stretches of a few seconds, divided at the longest pauses.
  std::vector<FrameRange> stretches(size_t count) const;
};

/// The parts of regions within a range, counted from its start.
std::vector<FrameRange> regions_within(std::span<const FrameRange> regions,
                                       const FrameRange& range);

}  // namespace melisma
