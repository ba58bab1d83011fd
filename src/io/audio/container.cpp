#include "io/audio/container.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "core/fail.h"

namespace melisma::io {
namespace {

constexpr int kBufferBytes = 64 << 10;
/// A demuxer is at most this far past the start of a file that follows when it finds it.
constexpr int kRereadBytes = 1 << 20;

/// The container whose demuxer this thread is running.
thread_local Container* watched = nullptr;

}  // namespace

Container::Container(InputFile& file, int64_t start) : file_(file), start_(start), offset_(start) {
  silence_ffmpeg();
  static std::once_flag watching;
  std::call_once(watching, av_log_set_callback, take_log);

  if (start == 0 && !file.size() && has_trailing_index(file)) file.spool();
  wav_header_ = read_wav_header(file, start);
  if (wav_header_ && !wav_header_->format.empty()) wav_.emplace(file, start, *wav_header_);

  auto* buffer = static_cast<uint8_t*>(av_malloc(kBufferBytes));
  if (!buffer) throw std::bad_alloc();
  io_ = own(avio_alloc_context(buffer, kBufferBytes, 0, this, read_bytes, nullptr, seek_bytes));
  io_->seekable = file.size() && !wav_ && start == 0 ? AVIO_SEEKABLE_NORMAL : 0;
  open();
}

int Container::read_bytes(void* opaque, uint8_t* bytes, int size) {
  Container& self = *static_cast<Container*>(opaque);
  const std::span room(reinterpret_cast<char*>(bytes), static_cast<size_t>(size));
  if (self.failure_) return AVERROR(EIO);  // Some demuxers try again.
  try {
    int64_t count = 0;
    if (self.wav_) {
      count = static_cast<int64_t>(self.wav_->read(room));
    } else {
      count = self.file_.read(self.offset_, room);
      self.offset_ += std::max<int64_t>(count, 0);
      self.file_.release(self.offset_ - kRereadBytes);
    }
    return count == 0 ? AVERROR_EOF : static_cast<int>(count);
  } catch (...) {
    self.failure_ = std::current_exception();
    return AVERROR(EIO);
  }
}

int64_t Container::seek_bytes(void* opaque, int64_t offset, int whence) {
  Container& self = *static_cast<Container*>(opaque);
  const bool seekable = self.io_->seekable != 0;
  if (whence == AVSEEK_SIZE) return seekable ? *self.file_.size() : 0;  // 0 is its size for a pipe.
  if (!seekable || whence != SEEK_SET || offset < 0) return AVERROR(ESPIPE);
  self.offset_ = offset;
  return offset;
}

void Container::take_log(void* context, int level, const char* text, va_list arguments) {
  if (watched && context && context == watched->format_.get()) {
    // Lost transport packets rate only a warning.
    watched->complained_ |= level <= AV_LOG_ERROR || av_strstart(text, "Packet corrupt", nullptr);
  }
  av_log_default_callback(context, level, text, arguments);
}

template <class Call>
int Container::watch(const Call& call) {
  watched = this;
  const int status = call();
  watched = nullptr;
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  return status;
}

void Container::open() {
  const std::string& name = file_.name();
  // Only an extension identifies formats that have no header.
  const std::string hint = "audio" + std::filesystem::path(name).extension().string();
  const AVInputFormat* kind = nullptr;
  const int score =
      watch([&] { return av_probe_input_buffer2(io_.get(), &kind, hint.c_str(), nullptr, 0, 0); });
  if (score >= 0 && av_match_name(kind->name, "concat,dash,hls,imf,sdp")) {
    fail(ErrorKind::audio, "{}: is a playlist; give the files that it names instead", name);
  }
  const auto read_header = [&] {
    AVDictionary* options = nullptr;
    // No protocol has this name, so no demuxer can open a URL or another file.
    av_dict_set(&options, "protocol_whitelist", "none", 0);
    // A broadcast may move a track to another packet number.
    av_dict_set(&options, "merge_pmt_versions", "1", 0);
    if (wav_ || (wav_header_ && !wav_header_->data_end)) {
      av_dict_set(&options, "ignore_length", "1", 0);
    }
    if (file_.is_live()) {
      av_dict_set(&options, "max_size", "1024", 0);  // Of a WAV file's packets.
      av_dict_set(&options, "max_probe_packets", "1", 0);
      av_dict_set(&options, "analyzeduration", "100000", 0);  // Microseconds.
    }
    AVFormatContext* format = own(avformat_alloc_context()).release();
    format->pb = io_.get();
    const int status = avformat_open_input(&format, hint.c_str(), kind, &options);
    av_dict_free(&options);
    format_.reset(format);
    return status;
  };
  if (score >= 0 && watch(read_header) >= 0) return;
  if (score > AVPROBE_SCORE_EXTENSION) {
    fail(ErrorKind::audio, "{}: is cut off or damaged: its {} header cannot be read", name,
         kind->long_name ? kind->long_name : kind->name);
  }
  fail(ErrorKind::audio, "{}: is not audio or video in a known format", name);
}

void Container::find_parameters() {
  for (AVStream* stream : streams()) {
    if (stream->codecpar->codec_type == AVMEDIA_TYPE_VIDEO) stream->discard = AVDISCARD_ALL;
  }
  // A failure here leaves a stream without parameters, which its decoder then reports.
  watch([&] { return avformat_find_stream_info(format_.get(), nullptr); });
  const auto holds_audio = [](const AVStream* stream) { return is_audio(*stream); };
  if (is("mpeg,flv") && std::ranges::none_of(streams(), holds_audio)) await_audio();
}

/// Where no header lists the streams, one is known only from its first packet.
void Container::await_audio() {
  Owned<AVPacket> packet = own(av_packet_alloc());
  while (read(*packet) >= 0) {
    if (!is_audio(*streams()[packet->stream_index])) continue;
    first_audio_ = std::move(packet);
    return;
  }
}

int Container::read(AVPacket& packet) {
  av_packet_unref(&packet);
  if (first_audio_) {
    av_packet_move_ref(&packet, first_audio_.get());
    first_audio_.reset();
    return 0;
  }
  return watch([&] { return av_read_frame(format_.get(), &packet); });
}

}  // namespace melisma::io
