#include "io/audio/timed_frames.h"

#include <algorithm>
#include <vector>

#include "core/fail.h"

namespace melisma::io {
namespace {

/// Bounds the work of looking ahead when frames are only a few samples long.
constexpr size_t kMaxFramesAhead = 1000;

}  // namespace

TimedFrames::TimedFrames(Demuxer demuxer) : decoder_(std::move(demuxer)) {
  const Demuxer& source = decoder_.demuxer();
  ClockRules rules = source.clock_rules();
  const std::optional<double> duration = source.estimated_duration();
  // Elsewhere a stream's length counts from the start of the file.
  const bool has_own_duration = source.container().is("mov,mpegts");
  const std::optional<double> stated_start =
      seconds_of(source.stream().start_time, source.stream());
  first_time_ = stated_start.value_or(0);
  if (!decode_ahead()) {
    if (const auto cause = defect()) fail(ErrorKind::audio, "{}: {}", name(), *cause);
    estimated_end_ = duration;
    return;
  }
  first_time_ = ahead_.front().stamp.time.value_or(first_time_);
  if (stated_start && decoder_.may_have_lost_audio()) {  // The opening may be what was lost.
    rules.zero = std::min(rules.zero.value_or(*stated_start), *stated_start);
  }
  timeline_ = Timeline(rules);
  first_ = place_next();
  first_start_ = first_.place.start;
  if (duration) estimated_end_ = *duration + (has_own_duration ? first_start_ : 0);
}

bool TimedFrames::decode_ahead() {
  FrameDecoder::Decoded decoded = decoder_.next();
  if (!decoded.frame) return false;
  ahead_.push_back(std::move(decoded));
  return true;
}

TimedFrames::Timed TimedFrames::next() {
  if (first_.frame) return std::move(first_);
  if (ahead_.empty() && !decode_ahead()) return {};
  return place_next();
}

TimedFrames::Timed TimedFrames::place_next() {
  const double previous_end = timeline_.end();
  const Stamp stamp = ahead_.front().stamp;
  Timeline::Place place;
  if (timeline_.is_surprising(stamp)) {
    while (decoder_.seconds() - placed_seconds_ < stamp.length + Timeline::kLookAheadSeconds &&
           ahead_.size() < kMaxFramesAhead && decode_ahead()) {
    }
    std::vector<Stamp> stamps;
    stamps.reserve(ahead_.size());
    for (const FrameDecoder::Decoded& decoded : ahead_) stamps.push_back(decoded.stamp);
    place = timeline_.place(stamps);
  } else {
    place = timeline_.place({&stamp, 1});
  }

  const bool is_loss = place.follows_hole && placed_seconds_ > 0 && decoder_.may_have_lost_audio();
  const bool is_damaged = decoder_.first_damage() && *decoder_.first_damage() <= placed_seconds_;
  if (!first_damage_ && (is_loss || is_damaged)) first_damage_ = previous_end;
  placed_seconds_ += stamp.length;
  Timed timed{std::move(ahead_.front().frame), place};
  ahead_.pop_front();
  return timed;
}

std::optional<std::string> TimedFrames::defect() const {
  const Demuxer& demuxer = decoder_.demuxer();
  const double seconds = decoder_.seconds();
  const double promised = demuxer.promised_duration(first_time_).value_or(0);
  if (seconds == 0) {
    if (demuxer.is_cut_off() || promised > 0.1) {
      return "is cut off or damaged: none of its audio can be read";
    }
    if (decoder_.first_damage()) return "is damaged or not audio: nothing in it can be decoded";
    return {};
  }
  if (demuxer.is_cut_off()) return fmt::format("is cut off after {:.1f} s", seconds);
  // Healthy files fall short by a codec's delay and padding, and by a recorder's clock drift.
  const double shortfall = promised - (timeline_.end() - first_start_);
  if (shortfall > 0.25 + promised / 2000 && !timeline_.has_jumped()) {
    return fmt::format("is cut off or damaged: {:.1f} s of its {:.1f} s could be read", seconds,
                       promised);
  }
  if (!first_damage_ && !decoder_.first_damage()) return {};
  return fmt::format("is damaged, first at {:.1f} s; {:.1f} s could be read",
                     first_damage_.value_or(timeline_.end()), seconds);
}

}  // namespace melisma::io
