#include "io/audio/timeline.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace melisma::io {
namespace {

/// Less is rounding, jitter or a codec's delay. Smaller losses count once they add up to this.
constexpr double kMinHoleSeconds = 0.1;
constexpr double kMinResetSeconds = 0.5;
/// A reset is unlikely to land this close ahead, so a shorter jump is always a dropout.
constexpr double kMaxDropoutSeconds = 60;
constexpr double kMaxPlayedSeconds = 30 * 24 * 3600;

// While only the sound is missing, a stream's picture or its damage still takes up this much, and
// this share of its usual rate.
constexpr double kMinBytesPerSecond = 50;
constexpr double kMinShareOfRate = 0.01;

}  // namespace

bool Timeline::is_surprising(const Stamp& stamp) const {
  if (!stamp.time || !origin_) return false;
  const double lead = *stamp.time - *origin_ - end_;
  return lead > kMinHoleSeconds || lead < lag_ - kMinResetSeconds;
}

Timeline::Place Timeline::place(std::span<const Stamp> stamps) {
  const Stamp& stamp = stamps.front();
  double hole = 0;
  if (is_surprising(stamp)) {
    hole = follow(stamps);
  } else if (stamp.time && origin_) {
    lag_ = std::min(*stamp.time - *origin_ - end_, 0.0);
  } else if (stamp.time) {
    hole = begin(stamp);
  }
  const double start = end_ + hole;
  end_ = start + stamp.length;
  if (end_ >= newer_.seconds + 1) older_ = std::exchange(newer_, {end_, stamp.offset});
  return {start, hole > 0};
}

/// Sets the clock by the first frame that has a time, and returns the silence before it.
double Timeline::begin(const Stamp& first) {
  double wait = *first.time - end_ - rules_.zero.value_or(*first.time);
  if (rules_.period > 0) wait = std::remainder(wait, rules_.period);
  if (wait <= kMinHoleSeconds || !is_real_hole(wait, {&first, 1})) wait = 0;
  origin_ = *first.time - end_ - wait;
  return wait;
}

/// Deals with a surprising first frame, and returns the silence before it.
double Timeline::follow(std::span<const Stamp> stamps) {
  const double lead = *stamps.front().time - *origin_ - end_;
  double least = lead;
  double most = lead;
  double expected = *origin_ + end_;
  for (const Stamp& stamp : stamps) {
    if (stamp.time) {
      least = std::min(least, *stamp.time - expected);
      most = std::max(most, *stamp.time - expected);
    }
    expected += stamp.length;
  }
  const bool is_ahead = least > kMinHoleSeconds;
  if (is_ahead && is_real_hole(least, stamps)) {
    lag_ = 0;
    return least;
  }
  if (is_ahead || most < lag_ - kMinResetSeconds) {
    *origin_ += lead - lag_;
    jumped_ = true;
  }
  return 0;
}

bool Timeline::is_real_hole(double seconds, std::span<const Stamp> after) const {
  if (end_ + seconds > kMaxPlayedSeconds) return false;
  if (seconds <= kMaxDropoutSeconds) return true;
  if (!rules_.is_loose) return !rules_.end || *after.front().time <= *rules_.end;
  const double usual_rate = older_.seconds > 0 ? older_.offset / older_.seconds : 0;
  // The picture that goes with a hole may be stored before or after the sound at its edges.
  double spare_bytes = after.back().offset - older_.offset - usual_rate * (end_ - older_.seconds);
  for (const Stamp& stamp : after) spare_bytes -= usual_rate * stamp.length;
  return spare_bytes / seconds >= std::max(kMinBytesPerSecond, kMinShareOfRate * usual_rate);
}

}  // namespace melisma::io
