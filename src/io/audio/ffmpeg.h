// FFmpeg's C interface, and ownership of its objects.
#pragma once

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/avstring.h>
#include <libavutil/opt.h>
#include <libavutil/parseutils.h>
#include <libavutil/tx.h>
#include <libswresample/swresample.h>
}

#include <memory>
#include <mutex>
#include <new>
#include <optional>
#include <string>

namespace melisma::io {

struct FfmpegDeleter {
  void operator()(AVCodecContext* codec) const { avcodec_free_context(&codec); }
  void operator()(AVFormatContext* format) const { avformat_close_input(&format); }
  void operator()(AVFrame* frame) const { av_frame_free(&frame); }
  void operator()(AVPacket* packet) const { av_packet_free(&packet); }
  void operator()(AVTXContext* transform) const { av_tx_uninit(&transform); }
  void operator()(SwrContext* resampler) const { swr_free(&resampler); }
  void operator()(AVIOContext* io) const {
    av_free(io->buffer);
    avio_context_free(&io);
  }
};

template <class T>
using Owned = std::unique_ptr<T, FfmpegDeleter>;

/// Takes what an allocating function returned.
template <class T>
Owned<T> own(T* object) {
  if (!object) throw std::bad_alloc();
  return Owned<T>(object);
}

inline void silence_ffmpeg() {
  static std::once_flag silenced;
  std::call_once(silenced, av_log_set_level, AV_LOG_QUIET);
}

inline std::string ffmpeg_error_text(int code) {
  char text[AV_ERROR_MAX_STRING_SIZE];
  return av_make_error_string(text, sizeof text, code);
}

inline bool is_audio(const AVStream& stream) {
  return stream.codecpar->codec_type == AVMEDIA_TYPE_AUDIO;
}

/// A timestamp of the stream, which may be unset, in seconds.
inline std::optional<double> seconds_of(int64_t timestamp, const AVStream& stream) {
  if (timestamp == AV_NOPTS_VALUE || stream.time_base.den == 0) return {};
  return static_cast<double>(timestamp) * av_q2d(stream.time_base);
}

inline double seconds_of(const AVFrame& frame) {
  return static_cast<double>(frame.nb_samples) / frame.sample_rate;
}

}  // namespace melisma::io
