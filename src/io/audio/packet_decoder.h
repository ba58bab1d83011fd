#pragma once

#include <optional>

#include "io/audio/resampler.h"
#include "melisma/audio.h"

namespace melisma::io {

/// Turns the packets of a stream that keeps one format, and has no holes, into its mix.
class PacketDecoder {
 public:
  /// `name` starts each message.
  PacketDecoder(AVCodecID codec, int rate, int channels, std::string name);

  std::vector<float> decode(const AVPacket& packet);

 private:
  void check(int status) const;

  std::string name_;
  Owned<AVCodecContext> codec_;
  Owned<AVFrame> frame_ = own(av_frame_alloc());
  std::optional<Resampler> resampler_;
};

/// A source whose audio comes in pieces that are not to be held back.
class PiecewiseSource : public AudioSource {
 public:
  size_t read(std::span<float> samples) final;
  bool read_block(AudioBlock& block, Fidelity fidelity) final;

 protected:
  /// Waits for some. Nothing at the end.
  virtual std::optional<std::vector<float>> next_piece() = 0;

 private:
  std::vector<float> unread_;
  int64_t position_ = 0;
};

}  // namespace melisma::io
