#pragma once

#include <exception>
#include <optional>
#include <span>

#include "io/audio/ffmpeg.h"
#include "io/audio/input_file.h"
#include "io/audio/wav_joiner.h"

namespace melisma::io {

/// One pass of FFmpeg's demuxer over a file, which can lead it to no other file or URL.
class Container {
 public:
  /// Reads the header. `start` is 0, or the offset of a WAV or Ogg file that follows another.
  /// Throws Error (audio) unless the format is known.
  explicit Container(InputFile& file, int64_t start = 0);
  Container(Container&&) = delete;  // FFmpeg holds its address.

  InputFile& file() const { return file_; }
  /// The offset in the file from which FFmpeg counts.
  int64_t start() const { return start_; }
  const AVFormatContext& format() const { return *format_; }
  std::span<AVStream*> streams() const { return {format_->streams, format_->nb_streams}; }
  /// Whether the format has one of these names, which are separated by commas.
  bool is(const char* names) const {
    return av_match_list(format_->iformat->name, names, ',') != 0;
  }
  /// Whether the format allows its clock to be reset, as broadcast streams do.
  bool has_loose_clock() const { return (format_->iformat->flags & AVFMT_TS_DISCONT) != 0; }
  const std::optional<WavHeader>& wav_header() const { return wav_header_; }
  const std::optional<WavJoiner>& wav() const { return wav_; }

  /// Reads ahead to learn what the header does not say of the audio streams.
  void find_parameters();
  /// The next packet of a stream that is not discarded. Returns FFmpeg's status.
  int read(AVPacket& packet);
  /// The offset that the demuxer has reached.
  int64_t position() const { return avio_tell(io_.get()); }
  bool has_read_error() const { return io_->error != 0; }
  /// Whether the demuxer has met bytes that it could not use. Most skip them and return no error.
  bool has_complained() const { return complained_; }

 private:
  static int read_bytes(void* opaque, uint8_t* bytes, int size);
  static int64_t seek_bytes(void* opaque, int64_t offset, int whence);
  static void take_log(void* context, int level, const char* text, va_list arguments);
  template <class Call>
  int watch(const Call& call);
  void open();
  void await_audio();

  InputFile& file_;
  int64_t start_;
  int64_t offset_;  ///< Of the next byte to give FFmpeg.
  std::optional<WavHeader> wav_header_;
  std::optional<WavJoiner> wav_;
  Owned<AVIOContext> io_;
  Owned<AVFormatContext> format_;
  Owned<AVPacket> first_audio_;  ///< Read in the search for a late stream, and not yet given.
  std::exception_ptr failure_;   ///< Thrown in a callback, and not to pass through C.
  bool complained_ = false;
};

}  // namespace melisma::io
