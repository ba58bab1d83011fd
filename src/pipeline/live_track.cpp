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
    : second_opinion_(std::move(second_opinion)),
      finder_(vad ? std::make_unique<VoiceFinder>(*vad, false, tally) : nullptr) {}

void LiveTrack::push(std::span<const float> samples) {
  audio_.push(samples);
  if (!finder_) return add(audio_.frames());
  for (const FrameRange& voice : finder_->push(samples)) add(voice);
}

int64_t LiveTrack::settled() const {
  if (!finder_) return now();
  const int64_t detected = finder_->settled();
  return second_opinion_ ? std::min(detected, std::max(speech_end_, now() - kDoubtedFrames))
                         : detected;
}

void LiveTrack::seek_whispers() {
  if (!finder_ || !second_opinion_) return;
  const bool is_trusted = now() < trusted_until_;
  if (!is_trusted && now() < std::max(next_opinion_, speech_end_ + kOpinionSpacing)) return;
  const FrameRange recent{
      std::max({audio_.frames().begin, now() - kDoubtedFrames, is_trusted ? 0 : speech_end_}),
      now()};
  const std::optional<SyllabicSound> sound = find_syllabic_sound(audio_.loudness(recent));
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
  region = region.within({std::max(speech_end_, audio_.frames().begin), now()});
  if (region.size() == 0) return;
  if (!goes_on) speech_.push_back(region);
  speech_.back().end = speech_end_ = region.end;
}

Excerpt LiveTrack::excerpt(const FrameRange& range) const {
  const auto loudness = audio_.loudness(range);
  return {range.begin,
          {loudness.begin(), loudness.end()},
          regions_within(speech_, range),
          kNever,
          finder_ != nullptr};
}

void LiveTrack::forget_before(int64_t frame) {
  if (frame <= audio_.frames().begin) return;
  std::erase_if(speech_, [&](const FrameRange& region) { return region.end <= frame; });
  if (!speech_.empty()) speech_[0].begin = std::max(speech_[0].begin, frame);
  audio_.forget_before(frame);
}

}  // namespace melisma
