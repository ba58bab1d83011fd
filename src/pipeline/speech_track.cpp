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
                         Tally& tally, int helpers)
    : second_opinion_(std::move(second_opinion)),
      finder_(vad ? std::make_unique<VoiceFinder>(*vad, true, tally, helpers) : nullptr),
      min_speech_(vad ? vad->min_speech : 0) {}

void SpeechTrack::push(std::span<const float> samples) {
  audio_.push(samples);
  if (finder_) return settle(finder_->push(samples), false);
  settled_ = audio_.frames().end;
  add(audio_.frames());
}

void SpeechTrack::catch_up() {
  if (finder_) settle(finder_->push({}), false);
}

void SpeechTrack::finish() {
  if (finder_) settle(finder_->finish(audio_.end_sample()), true);
}

void SpeechTrack::settle(std::span<const FrameRange> voices, bool at_end) {
  const int64_t detected = finder_->settled();
  for (const FrameRange& voice : voices) {
    const FrameRange region{voice.begin, std::min(voice.end, detected)};
    const int64_t gap = region.begin - settled_;
    if (gap >= kShortestGap) add_fringe_after_voice(region.begin);
    if (gap >= kShortestGap || (gap > 0 && !voice_peak_)) add_fringe_before_voice(region.begin);
    settle_gap(region.begin, true);
    add(region);
    if (gap > 0) voice_peak_.reset();
    for (const float level : audio_.loudness({settled_, std::max(settled_, region.end)}))
      voice_peak_ = std::max(level, voice_peak_.value_or(level));
    settled_ = std::max(settled_, region.end);
  }
  if (at_end || detected - settled_ >= kOverlap) add_fringe_after_voice(detected);
  settle_gap(detected, at_end);
  if (detected > settled_) {
    const int64_t quiet = frames_before_syllables(audio_.loudness({settled_, detected}));
    quiet_until_ = std::max(quiet_until_, settled_ + std::min(quiet, kPiece - kOverlap));
  }
}

void SpeechTrack::settle_gap(int64_t end, bool is_whole) {
  while (second_opinion_ && end - settled_ >= (is_whole ? kShortestGap : kPiece + 1)) {
    const FrameRange piece{settled_, std::min(end, settled_ + kPiece)};
    const std::optional<SyllabicSound> sound = find_syllabic_sound(audio_.loudness(piece));
    if (sound && second_opinion_(audio_.samples(sound->sample.shifted(piece.begin)),
                                 audio_.samples(sound->phrase.shifted(piece.begin)))) {
      for (const FrameRange& region : sound->regions) {
        if (seconds_of(region.size()) > min_speech_) add(region.shifted(piece.begin));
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
  add(find_fringe(audio_.loudness({settled_, std::clamp(end, settled_, settled_ + kOverlap)}),
                  *peak, 2)
          .shifted(settled_));
}

void SpeechTrack::add_fringe_before_voice(int64_t voice_begin) {
  constexpr int64_t kOnset = kFramesPerSecond / 2;  // The leveller looks further ahead.
  const FrameRange onset = FrameRange{voice_begin, voice_begin + kOnset}.within(audio_.frames());
  if (onset.size() == 0 || !second_opinion_) return;
  const auto gap = audio_.loudness({std::max(settled_, voice_begin - kOverlap), voice_begin});
  const FrameRange fringe = find_fringe(std::vector(gap.rbegin(), gap.rend()),
                                        std::ranges::max(audio_.loudness(onset)), 1);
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

void SpeechTrack::forget_before(int64_t frame) {
  std::erase_if(regions_, [&](const FrameRange& region) { return region.end <= frame; });
  audio_.forget_before(std::min(frame, settled_));
}

}  // namespace melisma
