// The voices in windows of audio. Segmentation says when each speaks, but it often misses a change
// between two, so every phrase gets an embedding too. Frames here are the segmentation's.
#pragma once

#include "models/speaker_networks.h"
#include "pipeline/voice_clusters.h"
#include "text/frames.h"

namespace melisma {

/// From one window to the next. Each hands over at the quietest moment of their overlap's middle.
inline constexpr int64_t kSpeakerStepFrames = 400;
inline constexpr int64_t kSpeakerStepSamples = kSpeakerStepFrames * SpeakerNetworks::kFrameStep;

/// The phrases of one of a window's three voices that sound alike.
struct HeardVoice {
  VoicePrint print;
  int number = 0;                   ///< Of the voice. It means nothing in another window.
  std::vector<FrameRange> phrases;  ///< From the start of the first window.
};

/// Of each number, the one that says most comes first.
using WindowVoices = std::vector<HeardVoice>;

struct SpeakerBatch {
  std::vector<float> samples;  ///< From the start of its first window. The last may be cut short.
  int64_t first_window = 0;
  int64_t windows = 0;
  bool is_last = false;
};

std::vector<WindowVoices> hear_voices(const SpeakerBatch& batch, const SpeakerNetworks& networks,
                                      const TakeTurn& take_turn);

}  // namespace melisma
