#pragma once

#include <optional>
#include <vector>

#include "io/audio/frame_edits.h"
#include "io/audio/frame_fetcher.h"
#include "io/audio/piece.h"
#include "io/audio/resampler.h"
#include "melisma/audio.h"

namespace melisma::io {

/// How a track is to be heard.
struct Hearing {
  Channels channels = Channels::mix;
  Fidelity fidelity = Fidelity::exact;
  /// If not, even a call is mixed.
  bool may_split = false;
  bool is_live = false;
};

/// Resamples a stream's frames, a second or less at a time, into the lanes that its hearing needs.
class PieceReader {
 public:
  /// Warns of damage at the end, and of channels that cancel.
  PieceReader(TimedFrames frames, const Hearing& hearing, WarningHandler warn);

  /// Nothing at the end.
  std::optional<Piece> next();

 private:
  bool continues(const TimedFrames::Timed& timed) const;
  void start_run(const TimedFrames::Timed& first);
  Piece::Kind kind_of(const AVFrame& frame) const;
  void mend_cancelling(std::span<const Owned<AVFrame>> frames, double seconds);
  void convert(const AVFrame* frame, Piece& piece);
  void warn(std::string_view message) const;

  FrameFetcher frames_;
  Hearing hearing_;
  WarningHandler warn_;
  TimedFrames::Timed next_;
  int64_t position_ = 0;

  // For a run of frames that have one shape and no hole between them.
  bool in_run_ = false;
  Owned<AVFrame> shape_ = own(av_frame_alloc());
  Piece::Kind kind_ = Piece::Kind::mix;
  std::optional<Resampler> mix_;
  std::optional<Resampler> rounded_mix_;
  std::optional<Resampler> lanes_;

  bool cancelling_ = false;
  bool warned_of_cancelling_ = false;
};

}  // namespace melisma::io
