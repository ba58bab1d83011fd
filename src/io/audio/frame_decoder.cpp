#include "io/audio/frame_decoder.h"

#include <string_view>

#include "core/fail.h"
#include "io/audio/frame_edits.h"

namespace melisma::io {
namespace {

constexpr int kMinSampleRate = 1000;
constexpr int kMaxSampleRate = 4'000'000;
constexpr int kMaxChannels = 64;

bool is_supported(int sample_rate, int channels) {
  return sample_rate >= kMinSampleRate && sample_rate <= kMaxSampleRate && channels >= 1 &&
         channels <= kMaxChannels;
}

/// The codec that a WAV file really holds, given the one that FFmpeg chose.
AVCodecID correct_codec(AVCodecID codec, const WavHeader& wav) {
  if (wav.padding != WavHeader::Padding::none) return AV_CODEC_ID_PCM_S32LE;
  std::string name = avcodec_get_name(codec);
  if (!wav.big_endian || !name.starts_with("pcm_") || !name.ends_with("le")) return codec;
  name.replace(name.size() - 2, 2, "be");
  const AVCodecDescriptor* swapped = avcodec_descriptor_get_by_name(name.c_str());
  return swapped ? swapped->id : codec;
}

/// Tags and padding between or after MP3 frames reach the decoder, but are no damage.
bool is_tag_or_padding(const AVPacket& packet) {
  const std::string_view bytes(reinterpret_cast<const char*>(packet.data), packet.size);
  return bytes.starts_with("ID3") || bytes.starts_with("TAG") || bytes.starts_with("APETAGEX") ||
         bytes.starts_with("LYRICS") || bytes.find_first_not_of('\0') == std::string_view::npos;
}

}  // namespace

FrameDecoder::FrameDecoder(InputFile file)
    : demuxer_(std::move(file)), packet_(own(av_packet_alloc())) {
  const AVCodecParameters& parameters = *demuxer_.stream().codecpar;
  const std::optional<WavHeader>& wav = demuxer_.wav_header();
  const AVCodecID id = wav ? correct_codec(parameters.codec_id, *wav) : parameters.codec_id;
  const AVCodec* decoder = avcodec_find_decoder(id);
  if (!decoder) {
    fail(ErrorKind::audio, "{}: FFmpeg has no decoder for its audio (codec: {})", demuxer_.name(),
         avcodec_get_name(id));
  }
  const int channels = parameters.ch_layout.nb_channels;
  if (parameters.sample_rate > 0 && channels > 0 &&
      !is_supported(parameters.sample_rate, channels)) {
    fail(ErrorKind::audio, "{}: has {} channels at {} Hz; the limits are {} and {} to {} Hz",
         demuxer_.name(), channels, parameters.sample_rate, kMaxChannels, kMinSampleRate,
         kMaxSampleRate);
  }
  codec_ = own(avcodec_alloc_context3(decoder));
  int status = avcodec_parameters_to_context(codec_.get(), &parameters);
  codec_->codec_id = id;
  codec_->pkt_timebase = demuxer_.stream().time_base;
  if (status >= 0) status = avcodec_open2(codec_.get(), decoder, nullptr);
  if (status < 0) {
    fail(ErrorKind::audio, "{}: its {} audio cannot be decoded: {}", demuxer_.name(),
         avcodec_get_name(id), ffmpeg_error_text(status));
  }
  // Neither a header nor a frame gave a rate, so the format was guessed from the name alone.
  if (parameters.sample_rate <= 0) note_damage();
}

Owned<AVFrame> FrameDecoder::next() {
  Owned<AVFrame> frame = own(av_frame_alloc());
  while (true) {
    const int status = avcodec_receive_frame(codec_.get(), frame.get());
    if (status >= 0) {
      if (accept(*frame)) return frame;
      continue;
    }
    if (status != AVERROR(EAGAIN) && status != AVERROR_EOF && !is_tag_or_padding(*packet_)) {
      note_damage();
    }
    if (draining_ || status == AVERROR_EOF) return nullptr;
    send_packet();
  }
}

void FrameDecoder::send_packet() {
  switch (demuxer_.read(*packet_)) {
    case Demuxer::Result::packet:
      // An empty packet would tell the decoder that the stream is over.
      if (packet_->size > 0 && avcodec_send_packet(codec_.get(), packet_.get()) < 0 &&
          !is_tag_or_padding(*packet_)) {
        note_damage();
      }
      break;
    case Demuxer::Result::damage:
      note_damage();
      break;
    case Demuxer::Result::end:
      avcodec_send_packet(codec_.get(), nullptr);
      draining_ = true;
      break;
  }
}

bool FrameDecoder::accept(AVFrame& frame) {
  if (frame.nb_samples <= 0) return false;
  if (!is_supported(frame.sample_rate, frame.ch_layout.nb_channels)) {
    note_damage();
    return false;
  }
  const std::optional<WavHeader>& wav = demuxer_.wav_header();
  if (wav && wav->padding == WavHeader::Padding::high_byte) drop_high_bytes(frame);
  if (silence_non_finite(frame) || frame.decode_error_flags != 0) note_damage();
  seconds_ += seconds_of(frame);
  return true;
}

void FrameDecoder::note_damage() {
  if (!first_damage_) first_damage_ = seconds_;
}

std::optional<std::string> FrameDecoder::defect() const {
  if (seconds_ == 0) {
    if (demuxer_.is_cut_off() || demuxer_.promised_duration().value_or(0) > 0.1) {
      return "is cut off or damaged: none of its audio can be read";
    }
    if (first_damage_) return "is damaged or not audio: nothing in it can be decoded";
    return {};
  }
  if (demuxer_.is_cut_off()) return fmt::format("is cut off after {:.1f} s", seconds_);
  // Healthy files fall short by a codec's delay and padding, and by a recorder's clock drift.
  const double promised = demuxer_.promised_duration().value_or(0);
  if (promised - seconds_ > 0.25 + promised / 2000) {
    return fmt::format("is cut off or damaged: {:.1f} s of its {:.1f} s could be read", seconds_,
                       promised);
  }
  if (!first_damage_) return {};
  return fmt::format("is damaged, first at {:.1f} s; {:.1f} s could be read", *first_damage_,
                     seconds_);
}

}  // namespace melisma::io
