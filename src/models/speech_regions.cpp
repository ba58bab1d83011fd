#include "models/speech_regions.h"

#include <algorithm>

#include "models/voice_detector.h"

namespace melisma {

SpeechRegionFinder::SpeechRegionFinder(const VadOptions& options)
    : enter_threshold_(options.threshold),
      exit_threshold_(options.exit_threshold.value_or(std::max(options.threshold - 0.15, 0.01))),
      min_speech_(options.min_speech * kSampleRate),
      min_silence_(options.min_silence * kSampleRate) {}

void SpeechRegionFinder::push(std::span<const float> probabilities,
                              std::vector<SpeechRegion>& regions) {
  for (const float probability : probabilities) {
    if (probability >= enter_threshold_) {
      begin_ = begin_.value_or(position_);
      pause_.reset();
    } else if (begin_ && probability < exit_threshold_) {
      pause_ = pause_.value_or(position_);
      if (position_ - *pause_ >= min_silence_) close(*pause_, regions);
    }
    position_ += VoiceDetector::kStep;
  }
}

void SpeechRegionFinder::finish(int64_t samples, std::vector<SpeechRegion>& regions) {
  if (begin_) close(samples, regions);
  position_ = samples;
}

void SpeechRegionFinder::close(int64_t end, std::vector<SpeechRegion>& regions) {
  if (end - *begin_ > min_speech_) regions.push_back({*begin_, end});
  begin_.reset();
  pause_.reset();
}

int64_t SpeechRegionFinder::settled() const {
  if (!begin_) return position_;
  // The stream may end anywhere in the latest step.
  const int64_t earliest_end = pause_.value_or(position_ - VoiceDetector::kStep);
  return earliest_end - *begin_ > min_speech_ ? earliest_end : *begin_;
}

std::optional<int64_t> SpeechRegionFinder::open_since() const {
  return begin_ && settled() > *begin_ ? begin_ : std::nullopt;
}

}  // namespace melisma
