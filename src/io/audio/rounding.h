#pragma once

#include <deque>
#include <optional>

#include "io/audio/piece.h"

namespace melisma::io {

/// Makes pieces 16-bit, as openai/whisper hears them, except where that would clip them badly or
/// leave little of them. A faint stretch is held back, for at most 30 s, until it is clear whether
/// it is a pause or the recording.
class Rounding {
 public:
  void push(Piece piece);
  /// There are no more pieces.
  void finish();
  /// The next piece that has been decided.
  std::optional<Piece> pop();

 private:
  void release(bool round);

  std::deque<Piece> held_;
  std::deque<Piece> decided_;
  int64_t held_samples_ = 0;
  bool was_ordinary_ = false;  ///< At any time.
  bool is_hot_ = false;
  bool is_faint_ = false;
};

}  // namespace melisma::io
