#include "pipeline/speech_track.h"

#include <algorithm>
#include <utility>

#include "pipeline/syllables.h"

namespace melisma {
namespace {

/// A shorter gap between voices lies within their padding or their window.
constexpr int64_t kShortestGap = 3 * kFramesPerSecond / 2;
/// A long gap gets a second opinion for each piece of so many frames. They overlap, so that no
/// phrase is halved into two that are too short to notice.
constexpr int64_t kPiece = 30 * kFramesPerSecond;
constexpr int64_t kOverlap = 2 * kFramesPerSecond;

}  // namespace

SpeechTrack::SpeechTrack(const std::optional<VadOptions>& vad, SecondOpinion second_opinion,
                         Tally& tally)
    : tally_(tally),
      second_opinion_(std::move(second_opinion)),
      detection_(vad ? new Detection{Leveller(true), {}, SpeechRegionFinder(*vad), vad->min_speech}
                     : nullptr) {}

void SpeechTrack::push(std::span<const float> samples) {
  samples_.insert(samples_.end(), samples.begin(), samples.end());
  while ((std::ssize(loudness_) + 1) * kFrameSamples <= std::ssize(samples_)) {
    loudness_.push_back(
        loudness_of(std::span(samples_).subspan(loudness_.size() * kFrameSamples, kFrameSamples)));
  }
  if (detection_) return detect(samples, false);
  settled_ = first_frame_ + std::ssize(loudness_);
  add({first_frame_, settled_});
}

void SpeechTrack::finish() {
  if (detection_) detect({}, true);
}

void SpeechTrack::detect(std::span<const float> samples, bool at_end) {
  auto& [leveller, detector, finder, min_speech] = *detection_;
  std::vector<SpeechRegion> voices;
  {
    const Tally::Timer timer(tally_, &TranscriberStats::voice_detection_seconds);
    std::vector<float> levelled;
    std::vector<float> probabilities;
    at_end ? leveller.finish(levelled) : leveller.push(samples, levelled);
    detector.push(levelled, probabilities);
    if (at_end) detector.finish(probabilities);
    finder.push(probabilities, voices);
    if (at_end) finder.finish(first_frame_ * kFrameSamples + std::ssize(samples_), voices);
  }
  if (const auto open = finder.open_since()) voices.push_back({*open, finder.settled()});
  const int64_t detected = finder.settled() / kFrameSamples;
  for (const SpeechRegion& voice : voices) {
    const FrameRange region{voice.begin / kFrameSamples,
                            std::min(voice.end / kFrameSamples, detected)};
    const int64_t gap = region.begin - settled_;
    if (gap >= kShortestGap) add_fringe_after_voice(region.begin);
    if (gap >= kShortestGap || (gap > 0 && !voice_peak_)) add_fringe_before_voice(region.begin);
    settle_gap(region.begin, true);
    add(region);
    if (gap > 0) voice_peak_.reset();
    for (const float level : loudness({settled_, std::max(settled_, region.end)}))
      voice_peak_ = std::max(level, voice_peak_.value_or(level));
    settled_ = std::max(settled_, region.end);
  }
  if (at_end || detected - settled_ >= kOverlap) add_fringe_after_voice(detected);
  settle_gap(detected, at_end);
  if (detected > settled_) {
    const int64_t quiet = frames_before_syllables(loudness({settled_, detected}));
    quiet_until_ = std::max(quiet_until_, settled_ + std::min(quiet, kPiece - kOverlap));
  }
}

void SpeechTrack::settle_gap(int64_t end, bool is_whole) {
  while (second_opinion_ && end - settled_ >= (is_whole ? kShortestGap : kPiece + 1)) {
    const FrameRange piece{settled_, std::min(end, settled_ + kPiece)};
    const std::optional<SyllabicSound> sound = find_syllabic_sound(loudness(piece));
    if (sound && second_opinion_(samples(sound->sample.shifted(piece.begin)),
                                 samples(sound->phrase.shifted(piece.begin)))) {
      for (const FrameRange& region : sound->regions) {
        if (seconds_of(region.size()) > detection_->min_speech) add(region.shifted(piece.begin));
      }
    }
    settled_ = piece.end == end ? end : piece.end - kOverlap;
  }
  if (is_whole || !second_opinion_) settled_ = std::max(settled_, end);
}

void SpeechTrack::add_fringe_after_voice(int64_t end) {
  const std::optional<float> peak = std::exchange(voice_peak_, {});
  if (!peak || !second_opinion_) return;
  // A lone syllable may be past `quiet_until_` already.
  add(find_fringe(loudness({settled_, std::clamp(end, settled_, settled_ + kOverlap)}), *peak, 2)
          .shifted(settled_));
}

void SpeechTrack::add_fringe_before_voice(int64_t voice_begin) {
  constexpr int64_t kOnset = kFramesPerSecond / 2;  // The leveller looks further ahead.
  const FrameRange held{first_frame_, first_frame_ + std::ssize(loudness_)};
  const FrameRange onset = FrameRange{voice_begin, voice_begin + kOnset}.within(held);
  if (onset.size() == 0 || !second_opinion_) return;
  const auto gap = loudness({std::max(settled_, voice_begin - kOverlap), voice_begin});
  const FrameRange fringe =
      find_fringe(std::vector(gap.rbegin(), gap.rend()), std::ranges::max(loudness(onset)), 1);
  add({std::max(settled(), voice_begin - fringe.end), voice_begin - fringe.begin});
}

void SpeechTrack::add(const FrameRange& region) {
  if (region.size() <= 0) return;
  FrameRange joined = region;
  std::erase_if(regions_, [&](const FrameRange& other) {
    if (other.end < region.begin || other.begin > region.end) return false;
    joined = {std::min(joined.begin, other.begin), std::max(joined.end, other.end)};
    return true;
  });
  regions_.insert(std::ranges::upper_bound(regions_, joined.begin, {}, &FrameRange::begin), joined);
}

std::vector<FrameRange> SpeechTrack::regions() const {
  return regions_within(regions_, {0, settled()});
}

std::span<const float> SpeechTrack::samples(const FrameRange& range) const {
  return std::span(samples_).subspan((range.begin - first_frame_) * kFrameSamples,
                                     range.size() * kFrameSamples);
}

std::span<const float> SpeechTrack::loudness(const FrameRange& range) const {
  return std::span(loudness_).subspan(range.begin - first_frame_, range.size());
}

void SpeechTrack::forget_before(int64_t frame) {
  std::erase_if(regions_, [&](const FrameRange& region) { return region.end <= frame; });
  frame = std::min(frame, settled_);
  if (frame <= first_frame_) return;
  samples_.erase(samples_.begin(), samples_.begin() + (frame - first_frame_) * kFrameSamples);
  loudness_.erase(loudness_.begin(), loudness_.begin() + (frame - first_frame_));
  first_frame_ = frame;
}

}  // namespace melisma
