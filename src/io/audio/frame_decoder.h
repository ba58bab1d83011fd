#pragma once

#include <optional>

#include "io/audio/demuxer.h"
#include "io/audio/lost_bytes.h"

namespace melisma::io {

/// A stream's audio at its own rate and in its own channels, as its packets come.
class FrameDecoder {
 public:
  struct Decoded {
    Owned<AVFrame> frame;  ///< Null at the end. It has samples, all tame, and a supported shape.
    Stamp stamp = {};
  };

  /// Throws Error (audio) if the stream cannot be decoded.
  explicit FrameDecoder(Demuxer demuxer);

  const Demuxer& demuxer() const { return demuxer_; }

  Decoded next();

  /// The length of all frames so far.
  double seconds() const { return seconds_; }
  /// What `seconds` was when damage was first met.
  std::optional<double> first_damage() const { return first_damage_; }
  /// Whether a hole in the timestamps would mean that audio is lost, and not that there was none.
  bool may_have_lost_audio() const;

 private:
  void open_codec();
  bool open_next_part();
  void send_packet();
  bool accept(AVFrame& frame);
  Stamp stamp_of(const AVFrame& frame);
  void note_refusal();
  void note_damage();

  Demuxer demuxer_;
  Owned<AVCodecContext> codec_;
  Owned<AVPacket> packet_;
  std::optional<LostBytes> lost_bytes_;  ///< For a stream without timestamps.
  int64_t last_timestamp_ = AV_NOPTS_VALUE;
  int64_t offset_ = 0;  ///< Of the last packet that had one.
  bool draining_ = false;
  bool refused_ = false;
  double seconds_ = 0;
  std::optional<double> first_damage_;
};

}  // namespace melisma::io
