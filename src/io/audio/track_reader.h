#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "io/audio/backlog.h"
#include "io/audio/piece_reader.h"
#include "io/audio/rounding.h"

namespace melisma::io {

/// The blocks of one track, in order of start.
class TrackReader {
 public:
  TrackReader(TimedFrames frames, const Hearing& hearing, WarningHandler warn);

  /// The next block, which stays until `take`, or null at the end.
  const AudioBlock* peek();
  AudioBlock take();

 private:
  std::optional<Piece> next_piece();
  void route(Piece piece);
  void drain();

  PieceReader pieces_;
  std::optional<Rounding> rounding_;
  Piece::Kind kind_ = Piece::Kind::mix;
  std::unique_ptr<Router> router_;  ///< For the kinds that need one.
  Backlog backlog_;
  std::deque<AudioBlock> blocks_;
  bool ended_ = false;
};

}  // namespace melisma::io
