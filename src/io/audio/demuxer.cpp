#include "io/audio/demuxer.h"

#include <algorithm>
#include <mutex>
#include <span>

#include "core/fail.h"

namespace melisma::io {
namespace {

constexpr int kBufferBytes = 64 << 10;

int read_bytes(void* file, uint8_t* bytes, int size) {
  const int64_t count = static_cast<InputFile*>(file)->read(
      {reinterpret_cast<char*>(bytes), static_cast<size_t>(size)});
  return count == 0 ? AVERROR_EOF : static_cast<int>(count);
}

int64_t seek_bytes(void* opaque, int64_t offset, int whence) {
  InputFile& file = *static_cast<InputFile*>(opaque);
  if (whence == AVSEEK_SIZE) return file.size().value_or(0);  // 0 is FFmpeg's size for a pipe.
  if (!file.size() || whence != SEEK_SET || offset < 0) return AVERROR(ESPIPE);
  file.seek(offset);
  return offset;
}

Owned<AVIOContext> make_io(InputFile& file) {
  auto* buffer = static_cast<uint8_t*>(av_malloc(kBufferBytes));
  if (!buffer) throw std::bad_alloc();
  auto io =
      own(avio_alloc_context(buffer, kBufferBytes, 0, &file, read_bytes, nullptr, seek_bytes));
  io->seekable = file.size() ? AVIO_SEEKABLE_NORMAL : 0;
  return io;
}

std::span<AVStream*> streams_of(const AVFormatContext& format) {
  return {format.streams, format.nb_streams};
}

bool is_audio(const AVStream* stream) { return stream->codecpar->codec_type == AVMEDIA_TYPE_AUDIO; }

}  // namespace

Demuxer::Demuxer(InputFile file) : file_(std::move(file)) {
  static std::once_flag silenced;
  std::call_once(silenced, av_log_set_level, AV_LOG_QUIET);

  if (!file_.size() && has_trailing_index(file_)) file_.spool();
  wav_ = read_wav_header(file_);
  io_ = make_io(file_);
  open_container(std::filesystem::path(name()).extension());
  choose_stream();
}

void Demuxer::open_container(const std::filesystem::path& extension) {
  // Only an extension identifies formats that have no header.
  const std::string hint = "audio" + extension.string();
  const AVInputFormat* kind = nullptr;
  const int score = av_probe_input_buffer2(io_.get(), &kind, hint.c_str(), nullptr, 0, 0);
  if (score >= 0 && av_match_name(kind->name, "concat,dash,hls,imf,sdp")) {
    fail(ErrorKind::audio, "{}: is a playlist; give the files that it names instead", name());
  }
  if (score >= 0) {
    AVDictionary* options = nullptr;
    // No protocol has this name, so no demuxer can open a URL or another file.
    av_dict_set(&options, "protocol_whitelist", "none", 0);
    if (wav_ && !wav_->data_end) av_dict_set(&options, "ignore_length", "1", 0);
    AVFormatContext* format = own(avformat_alloc_context()).release();
    format->pb = io_.get();
    const int status = avformat_open_input(&format, hint.c_str(), kind, &options);
    av_dict_free(&options);
    format_.reset(format);
    if (status >= 0) return;
  }
  if (score > AVPROBE_SCORE_EXTENSION) {
    fail(ErrorKind::audio, "{}: is cut off or damaged: its {} header cannot be read", name(),
         kind->long_name ? kind->long_name : kind->name);
  }
  fail(ErrorKind::audio, "{}: is not audio or video in a known format", name());
}

void Demuxer::choose_stream() {
  for (AVStream* stream : streams_of(*format_)) {
    if (stream->codecpar->codec_type == AVMEDIA_TYPE_VIDEO) stream->discard = AVDISCARD_ALL;
  }
  // A failure here leaves a stream without parameters, which its decoder then reports.
  avformat_find_stream_info(format_.get(), nullptr);

  // The choice that the ffmpeg program makes, and so openai/whisper.
  const auto rank = [](const AVStream* stream) {
    return std::tuple(is_audio(stream), (stream->disposition & AV_DISPOSITION_DEFAULT) != 0,
                      stream->codecpar->ch_layout.nb_channels);
  };
  const std::span streams = streams_of(*format_);
  const auto best = std::ranges::max_element(streams, {}, rank);
  if (best == streams.end() || !is_audio(*best)) {
    fail(ErrorKind::audio, "{}: has no audio stream", name());
  }
  stream_ = *best;
  for (AVStream* stream : streams) {
    stream->discard = stream == stream_ ? AVDISCARD_DEFAULT : AVDISCARD_ALL;
  }
}

std::optional<double> Demuxer::estimated_duration() const {
  if (wav_ && !wav_->data_end && !file_.size()) return {};
  if (stream_->duration > 0) return stream_->duration * av_q2d(stream_->time_base);
  if (format_->duration > 0) return static_cast<double>(format_->duration) / AV_TIME_BASE;
  return {};
}

std::optional<double> Demuxer::promised_duration() const {
  if (wav_ || format_->duration_estimation_method != AVFMT_DURATION_FROM_STREAM) return {};
  const AVCodecParameters& codec = *stream_->codecpar;
  const uint64_t frame_bytes =
      av_get_exact_bits_per_sample(codec.codec_id) / 8 * codec.ch_layout.nb_channels;
  if (is_placeholder_size(stream_->duration * frame_bytes)) return {};

  // A picture can outlast its sound, and few containers time each stream.
  const bool is_alone = std::ranges::all_of(streams_of(*format_), [&](const AVStream* stream) {
    return stream == stream_ || (stream->disposition & AV_DISPOSITION_ATTACHED_PIC);
  });
  if (stream_->duration > 0 && (is_alone || av_match_name("mp4", format_->iformat->name))) {
    return estimated_duration();
  }
  int64_t end = is_alone ? format_->duration : 0;  // Microseconds.
  if (const AVDictionaryEntry* tag = av_dict_get(stream_->metadata, "DURATION", nullptr, 0)) {
    av_parse_time(&end, tag->value, 1);
  }
  if (end <= 0) return {};
  const double start = std::max<int64_t>(stream_->start_time, 0) * av_q2d(stream_->time_base);
  return static_cast<double>(end) / AV_TIME_BASE - start;
}

bool Demuxer::is_cut_off() const {
  return wav_ && wav_->data_end && file_.size().value_or(file_.position()) < *wav_->data_end;
}

Demuxer::Result Demuxer::read(AVPacket& packet) {
  int status = 0;
  do {
    av_packet_unref(&packet);
    status = av_read_frame(format_.get(), &packet);
  } while (status >= 0 && packet.stream_index != stream_->index);
  if (status >= 0) return Result::packet;

  // A demuxer that fails twice without advancing will never recover.
  const int64_t offset = avio_tell(io_.get());
  if ((status == AVERROR_EOF && io_->error == 0) || offset <= last_damage_offset_) {
    return Result::end;
  }
  last_damage_offset_ = offset;
  return Result::damage;
}

}  // namespace melisma::io
