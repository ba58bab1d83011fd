#include "pipeline/live_track.h"

#include <algorithm>

#include "pipeline/syllables.h"

namespace melisma {
namespace {

// In frames.
/// Sound without a voice is judged once it has gone on for so long, and again as often.
constexpr int64_t kOpinionSpacing = 3 * kFramesPerSecond;
/// So much of it is kept, in case it turns out to be a whisper.
constexpr int64_t kDoubtedFrames = 8 * kFramesPerSecond;
constexpr int64_t kTrustedFrames = 10 * kFramesPerSecond;

}  // namespace

LiveTrack::LiveTrack(const std::optional<VadOptions>& vad, SecondOpinion second_opinion,
                     Tally& tally)
    : tally_(tally),
      second_opinion_(std::move(second_opinion)),
      detection_(vad ? new Detection{Leveller(false), {}, SpeechRegionFinder(*vad)} : nullptr) {}

void LiveTrack::push(std::span<const float> samples) {
  samples_.insert(samples_.end(), samples.begin(), samples.end());
  while ((std::ssize(loudness_) + 1) * kFrameSamples <= std::ssize(samples_)) {
    loudness_.push_back(
        loudness_of(std::span(samples_).subspan(loudness_.size() * kFrameSamples, kFrameSamples)));
  }
  if (!detection_) return add({first_frame_, now()});

  const Tally::Timer timer(tally_, &TranscriberStats::voice_detection_seconds);
  auto& [leveller, detector, finder] = *detection_;
  std::vector<float> levelled;
  std::vector<float> probabilities;
  std::vector<SpeechRegion> voices;
  leveller.push(samples, levelled);
  detector.push(levelled, probabilities);
  finder.push(probabilities, voices);
  if (const auto open = finder.open_since()) voices.push_back({*open, finder.settled()});
  for (const SpeechRegion& voice : voices)
    add({voice.begin / kFrameSamples, voice.end / kFrameSamples});
}

int64_t LiveTrack::settled() const {
  if (!detection_) return now();
  const int64_t detected = detection_->finder.settled() / kFrameSamples;
  return second_opinion_ ? std::min(detected, std::max(speech_end_, now() - kDoubtedFrames))
                         : detected;
}

void LiveTrack::seek_whispers() {
  if (!detection_ || !second_opinion_) return;
  const bool is_trusted = now() < trusted_until_;
  if (!is_trusted && now() < std::max(next_opinion_, speech_end_ + kOpinionSpacing)) return;
  const FrameRange recent{
      std::max({first_frame_, now() - kDoubtedFrames, is_trusted ? 0 : speech_end_}), now()};
  const std::optional<SyllabicSound> sound =
      find_syllabic_sound(std::span(loudness_).last(recent.size()));
  if (!is_trusted) next_opinion_ = now() + (sound ? kOpinionSpacing : kFramesPerSecond);
  if (!sound) return;
  if (!is_trusted || now() >= next_opinion_) {
    next_opinion_ = now() + (is_trusted ? kTrustedFrames / 2 : kOpinionSpacing);
    if (second_opinion_(samples(sound->sample.shifted(recent.begin)),
                        samples(sound->phrase.shifted(recent.begin)))) {
      trusted_until_ = now() + kTrustedFrames;
    }
  }
  if (now() >= trusted_until_) return;
  for (const FrameRange& region : sound->regions) add(region.shifted(recent.begin));
}

void LiveTrack::add(FrameRange region) {
  const bool goes_on = !speech_.empty() && region.begin <= speech_end_;
  region = region.within({std::max(speech_end_, first_frame_), now()});
  if (region.size() == 0) return;
  if (!goes_on) speech_.push_back(region);
  speech_.back().end = speech_end_ = region.end;
}

std::span<const float> LiveTrack::samples(const FrameRange& range) const {
  return std::span(samples_).subspan((range.begin - first_frame_) * kFrameSamples,
                                     range.size() * kFrameSamples);
}

Excerpt LiveTrack::excerpt(const FrameRange& range) const {
  const auto loudness = std::span(loudness_).subspan(range.begin - first_frame_, range.size());
  return {range.begin,
          {loudness.begin(), loudness.end()},
          regions_within(speech_, range),
          kNever,
          detection_ != nullptr};
}

void LiveTrack::forget_before(int64_t frame) {
  if (frame <= first_frame_) return;
  std::erase_if(speech_, [&](const FrameRange& region) { return region.end <= frame; });
  if (!speech_.empty()) speech_[0].begin = std::max(speech_[0].begin, frame);
  samples_.erase(samples_.begin(), samples_.begin() + (frame - first_frame_) * kFrameSamples);
  loudness_.erase(loudness_.begin(), loudness_.begin() + (frame - first_frame_));
  first_frame_ = frame;
}

}  // namespace melisma
