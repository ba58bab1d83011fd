#pragma once

#include <optional>
#include <string>

#include "io/audio/demuxer.h"

namespace melisma::io {

/// A file's audio at its own rate and in its own channels, with a record of any damage.
class FrameDecoder {
 public:
  /// Throws Error (audio) if the file cannot be opened.
  explicit FrameDecoder(InputFile file);

  const Demuxer& demuxer() const { return demuxer_; }

  /// The next frame, or null at the end. It has samples, all finite, and a supported shape.
  Owned<AVFrame> next();
  /// After the end: what was wrong with the file, if anything, such as "is cut off".
  std::optional<std::string> defect() const;

 private:
  void send_packet();
  bool accept(AVFrame& frame);
  void note_damage();

  Demuxer demuxer_;
  Owned<AVCodecContext> codec_;
  Owned<AVPacket> packet_;
  bool draining_ = false;
  double seconds_ = 0;  ///< Decoded so far.
  std::optional<double> first_damage_;
};

}  // namespace melisma::io
