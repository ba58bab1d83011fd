#include "pipeline/voice_finder.h"

namespace melisma {

std::vector<FrameRange> VoiceFinder::find(std::span<const float> samples,
                                          std::optional<int64_t> length) {
  const Tally::Timer timer(tally_, &TranscriberStats::voice_detection_seconds);
  std::vector<float> levelled;
  std::vector<float> probabilities;
  std::vector<SpeechRegion> voices;
  length ? leveller_.finish(levelled) : leveller_.push(samples, levelled);
  detector_.push(levelled, probabilities);
  if (samples.empty()) detector_.catch_up(probabilities);
  if (length) detector_.finish(probabilities);
  regions_.push(probabilities, voices);
  if (length) regions_.finish(*length, voices);
  if (const auto open = regions_.open_since()) voices.push_back({*open, regions_.settled()});
  std::vector<FrameRange> frames;
  frames.reserve(voices.size());
  for (const SpeechRegion& voice : voices)
    frames.push_back({voice.begin / kFrameSamples, voice.end / kFrameSamples});
  return frames;
}

}  // namespace melisma
