#include "io/audio/frame_decoder.h"

#include <algorithm>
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

/// The headers of the next link in a chain of Ogg streams, which FFmpeg passes on as packets.
bool is_ogg_header(const AVPacket& packet) {
  const std::string_view bytes(reinterpret_cast<const char*>(packet.data), packet.size);
  return bytes.starts_with("OpusHead") || bytes.starts_with("OpusTags") ||
         (!bytes.empty() && bytes.substr(1).starts_with("vorbis"));
}

}  // namespace

FrameDecoder::FrameDecoder(Demuxer demuxer)
    : demuxer_(std::move(demuxer)), packet_(own(av_packet_alloc())) {
  open_codec();
  const Container& container = demuxer_.container();
  if (container.is("mp3,aac,ac3,eac3")) lost_bytes_.emplace();
  // Neither a header nor a frame gave a rate, so the format was guessed from the name alone.
  if (demuxer_.stream().codecpar->sample_rate <= 0 && container.streams().size() == 1) {
    note_damage();
  }
}

void FrameDecoder::open_codec() {
  const AVCodecParameters& parameters = *demuxer_.stream().codecpar;
  const std::optional<WavHeader>& wav = demuxer_.container().wav_header();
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
  draining_ = false;
}

bool FrameDecoder::open_next_part() {
  try {
    if (!demuxer_.open_next_part()) return false;
    open_codec();
    return true;
  } catch (const Error&) {  // What has been read so far is still good.
    note_damage();
    return false;
  }
}

FrameDecoder::Decoded FrameDecoder::next() {
  Owned<AVFrame> frame = own(av_frame_alloc());
  while (codec_) {
    const int status = avcodec_receive_frame(codec_.get(), frame.get());
    if (status >= 0) {
      if (!accept(*frame)) continue;
      const Stamp stamp = stamp_of(*frame);
      seconds_ += stamp.length;
      return {std::move(frame), stamp};
    }
    if (status != AVERROR(EAGAIN) && status != AVERROR_EOF) note_refusal();
    if (!draining_ && status != AVERROR_EOF) {
      send_packet();
    } else if (!open_next_part()) {
      codec_.reset();
    }
  }
  return {};
}

void FrameDecoder::send_packet() {
  switch (demuxer_.read(*packet_)) {
    case Demuxer::Result::packet: {
      // An empty packet would tell the decoder that the stream is over.
      if (packet_->size == 0) break;
      offset_ = std::max(offset_, packet_->pos);
      const bool is_decodable = avcodec_send_packet(codec_.get(), packet_.get()) >= 0;
      if (lost_bytes_) lost_bytes_->note(*packet_, is_decodable, demuxer_.skipped_bytes());
      if (!is_decodable) note_refusal();
      break;
    }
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
  const std::optional<WavHeader>& wav = demuxer_.container().wav_header();
  if (wav && wav->padding == WavHeader::Padding::high_byte) drop_high_bytes(frame);
  if (tame_samples(frame) || frame.decode_error_flags != 0) note_damage();
  return true;
}

Stamp FrameDecoder::stamp_of(const AVFrame& frame) {
  Stamp stamp{{}, seconds_of(frame), offset_};
  if (lost_bytes_) {
    stamp.time = seconds_ + lost_bytes_->lost_seconds(seconds_);
  } else if (!demuxer_.container().wav() && frame.pts != last_timestamp_) {
    // The frames of one packet may all bear its time.
    stamp.time = seconds_of(frame.pts, demuxer_.stream());
  }
  last_timestamp_ = frame.pts;
  return stamp;
}

void FrameDecoder::note_refusal() {
  if (is_ogg_header(*packet_)) return;
  refused_ = true;
  if (!is_tag_or_padding(*packet_)) note_damage();
}

void FrameDecoder::note_damage() {
  if (!first_damage_) first_damage_ = seconds_;
}

bool FrameDecoder::may_have_lost_audio() const {
  const Container& container = demuxer_.container();
  // Bare streams have no way to leave a hole on purpose.
  return refused_ || first_damage_ || container.has_complained() || lost_bytes_ ||
         container.is("flac");
}

}  // namespace melisma::io
