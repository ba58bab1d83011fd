#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace melisma::io {

/// What a container says of one decoded frame.
struct Stamp {
  std::optional<double> time;  ///< Seconds on the container's clock.
  double length = 0;           ///< Seconds.
  int64_t offset = 0;          ///< Bytes into the file.
};

struct ClockRules {
  /// Where a player starts to count, if that may be before the first frame.
  std::optional<double> zero = {};
  /// The clock may be reset, as a broadcast's is.
  bool is_loose = false;
  /// The seconds after which the clock wraps round, or 0.
  double period = 0;
  /// A time that the container says nothing comes after.
  std::optional<double> end = {};
};

/// Places frames on a player's clock. They follow one another without a seam, except where the
/// timestamps show, and go on showing, that time has passed. No frame is dropped or overlapped.
class Timeline {
 public:
  /// How long a surprising timestamp must be borne out.
  static constexpr double kLookAheadSeconds = 2;

  struct Place {
    double start = 0;  ///< Seconds.
    bool follows_hole = false;
  };

  explicit Timeline(const ClockRules& rules) : rules_(rules) {}

  /// Whether placing this frame needs those after it.
  bool is_surprising(const Stamp& stamp) const;
  /// Places the first of `stamps`. If it is surprising, kLookAheadSeconds of others must follow it,
  /// unless the stream ends sooner.
  Place place(std::span<const Stamp> stamps);

  /// The end of the last frame placed.
  double end() const { return end_; }
  /// Whether the clock has been reset, after which the container's lengths mean nothing.
  bool has_jumped() const { return jumped_; }

 private:
  struct Mark {
    double seconds = 0;
    int64_t offset = 0;
  };

  double begin(const Stamp& first);
  double follow(std::span<const Stamp> stamps);
  bool is_real_hole(double seconds, std::span<const Stamp> after) const;

  ClockRules rules_;
  std::optional<double> origin_;  ///< The container's time at the player's 0.
  double end_ = 0;
  double lag_ = 0;  ///< How far, at most 0, the timestamps have crept behind the samples.
  /// Where the file was in the last second, and in the second before.
  Mark newer_;
  Mark older_;
  bool jumped_ = false;
};

}  // namespace melisma::io
