#pragma once

#include <span>
#include <vector>

#include "models/speech_regions.h"
#include "models/tally.h"
#include "models/voice_detector.h"
#include "pipeline/levels.h"

namespace melisma {

/// Where the detector hears a voice in a stream, once that is levelled.
class VoiceFinder {
 public:
  VoiceFinder(const VadOptions& options, bool looks_ahead, Tally& tally, int helpers = 0)
      : tally_(tally), leveller_(looks_ahead), detector_(helpers), regions_(options) {}

  // With helpers, the detector lags until it is given no samples.
  // Each gives frames: the voices that have ended since the last call, then one that may go on.
  std::vector<FrameRange> push(std::span<const float> samples) { return find(samples, {}); }
  std::vector<FrameRange> finish(int64_t length_in_samples) { return find({}, length_in_samples); }

  /// No voice that is found later begins before this frame, unless it goes on now.
  int64_t settled() const { return regions_.settled() / kFrameSamples; }

 private:
  std::vector<FrameRange> find(std::span<const float> samples, std::optional<int64_t> length);

  Tally& tally_;
  Leveller leveller_;
  VoiceDetector detector_;
  SpeechRegionFinder regions_;
};

}  // namespace melisma
