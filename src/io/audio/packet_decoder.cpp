#include "io/audio/packet_decoder.h"

#include "core/fail.h"

namespace melisma::io {

PacketDecoder::PacketDecoder(AVCodecID codec, int rate, int channels, std::string name)
    : name_(std::move(name)) {
  const AVCodec* kind = avcodec_find_decoder(codec);
  if (!kind) check(AVERROR_DECODER_NOT_FOUND);
  codec_ = own(avcodec_alloc_context3(kind));
  codec_->sample_rate = rate;
  av_channel_layout_default(&codec_->ch_layout, channels);
  check(avcodec_open2(codec_.get(), kind, nullptr));
}

std::vector<float> PacketDecoder::decode(const AVPacket& packet) {
  std::vector<float> mix;
  if (packet.size == 0) return mix;  // It would end the stream.
  check(avcodec_send_packet(codec_.get(), &packet));
  while (avcodec_receive_frame(codec_.get(), frame_.get()) >= 0) {
    if (!resampler_) resampler_.emplace(*frame_, Resampler::Output::mix, name_);
    resampler_->convert(frame_.get(), {&mix, 1});
  }
  return mix;
}

void PacketDecoder::check(int status) const {
  if (status < 0)
    fail(ErrorKind::audio, "{}: cannot be decoded: {}", name_, ffmpeg_error_text(status));
}

size_t PiecewiseSource::read(std::span<float> samples) {
  while (unread_.size() < samples.size()) {
    const std::optional<std::vector<float>> piece = next_piece();
    if (!piece) break;
    unread_.insert(unread_.end(), piece->begin(), piece->end());
  }
  const auto count = std::min(std::ssize(unread_), std::ssize(samples));
  std::copy_n(unread_.begin(), count, samples.begin());
  unread_.erase(unread_.begin(), unread_.begin() + count);
  return count;
}

bool PiecewiseSource::read_block(AudioBlock& block, Fidelity /*fidelity*/) {
  std::optional<std::vector<float>> piece = next_piece();
  if (!piece) return false;
  block = {{}, position_, std::move(*piece)};
  position_ = block.end();
  return true;
}

}  // namespace melisma::io
