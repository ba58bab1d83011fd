#pragma once

#include <cstdint>

#include "io/audio/ffmpeg.h"

namespace melisma::io {

/// Bare MP3, AAC and AC-3 streams have no timestamps. This tells the time that damage took from one
/// by its bytes, which is exact at a constant bit rate.
class LostBytes {
 public:
  /// To be shown every packet, in order, with the bytes that the demuxer passed over to reach it.
  void note(const AVPacket& packet, bool is_decodable, int64_t skipped);
  /// The seconds lost so far, given those decoded.
  double lost_seconds(double decoded_seconds);

 private:
  int64_t offset_ = 0;  ///< Of the next packet, counting packets only.
  int64_t tag_end_ = 0;
  int64_t good_packets_ = 0;
  int64_t good_bytes_ = 0;
  int64_t untimed_bytes_ = 0;  ///< Lost, and not yet counted in `lost_seconds_`.
  double lost_seconds_ = 0;
};

/// Tags and padding between or after MP3 frames reach the decoder, but are no damage.
bool is_tag_or_padding(const AVPacket& packet);

}  // namespace melisma::io
