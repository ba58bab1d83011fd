#pragma once

#include <deque>
#include <optional>
#include <string>

#include "io/audio/frame_decoder.h"
#include "io/audio/timeline.h"

namespace melisma::io {

/// A stream's frames on the player's clock, with a record of any damage.
class TimedFrames {
 public:
  struct Timed {
    Owned<AVFrame> frame;  ///< Null at the end.
    Timeline::Place place = {};
  };

  /// Decodes the first frame. Throws Error (audio) if damage leaves none.
  explicit TimedFrames(Demuxer demuxer);

  const std::string& name() const { return decoder_.demuxer().name(); }
  bool is_of_a_file() const { return decoder_.demuxer().container().file().size().has_value(); }
  /// When the audio ends, in seconds on the player's clock.
  std::optional<double> estimated_end() const { return estimated_end_; }

  Timed next();
  /// After the end: what was wrong with the file, if anything, such as "is cut off".
  std::optional<std::string> defect() const;

 private:
  bool decode_ahead();
  Timed place_next();

  FrameDecoder decoder_;
  Timeline timeline_{{}};
  std::deque<FrameDecoder::Decoded> ahead_;
  Timed first_;
  double first_time_ = 0;   ///< Of the first frame, on the container's clock.
  double first_start_ = 0;  ///< The same on the player's.
  double placed_seconds_ = 0;
  std::optional<double> estimated_end_;
  std::optional<double> first_damage_;  ///< On the player's clock.
};

}  // namespace melisma::io
