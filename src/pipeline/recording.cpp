#include "pipeline/recording.h"

#include <algorithm>
#include <cmath>

#include "pipeline/second_opinion.h"

namespace melisma {
namespace {

/// Each range costs at least one whole window, so shorter silence is not worth leaving out.
constexpr int64_t kSkippedSilence = 2 * kFramesPerSecond;
/// Audio whose greatest sample lies between these is left at its level, as in the reference.
constexpr float kFaintestPeak = 1.0F / 512;
constexpr float kHottestPeak = 4;

}  // namespace

Recording::Recording(StreamContext& stream, const AudioOrigin& origin, int64_t start, bool vad)
    : stream_(stream),
      origin_(origin),
      start_(start),
      vad_(vad),
      transform_(stream.recogniser.make_features()) {
  if (vad) track_.emplace(stream.options().vad_options, second_opinion_of(stream), stream.tally);
}

void Recording::push(std::span<const float> samples) {
  samples_ += std::ssize(samples);
  for (const float sample : samples) peak_ = std::max(peak_, std::abs(sample));
  if (track_) {
    track_->push(samples);
    take_regions();
  }
  const Tally::Timer timer(stream_.tally, &TranscriberStats::log_mel_seconds);
  transform_->push(samples);
}

void Recording::take_regions() {
  const int64_t margin = nearest_frame(stream_.options().vad_options.padding);
  for (const FrameRange& region : track_->regions()) {
    if (speech_.empty() || region.begin - margin - speech_.back().end >= kSkippedSilence)
      speech_.push_back({region.begin - margin, 0});
    speech_.back().end = region.end + margin;
  }
  track_->forget_before(track_->settled());
}

void Recording::finish() {
  if (track_) {
    track_->finish();
    take_regions();
    track_.reset();
  } else {
    speech_ = {{0, frames()}};
  }
  const bool is_ordinary = peak_ == 0 || (peak_ >= kFaintestPeak && peak_ <= kHottestPeak);
  const float gain = is_ordinary ? 0 : std::min(160.0F, -20 * std::log10(2 * peak_));
  const Tally::Timer timer(stream_.tally, &TranscriberStats::log_mel_seconds);
  features_ = transform_->finish_recording(stream_.abilities().longest_window, gain);
  transform_.reset();
}

std::vector<FrameRange> Recording::ranges() const {
  std::vector<FrameRange> ranges;
  for (const FrameRange& clip : stream_.clips()) {
    for (const FrameRange& speech : speech_) {
      const FrameRange both = speech.within(clip.shifted(-start_)).within({0, frames()});
      if (both.size() > 0) ranges.push_back(both);
    }
  }
  return ranges;
}

}  // namespace melisma
