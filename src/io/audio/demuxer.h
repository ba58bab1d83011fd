#pragma once

#include <filesystem>
#include <optional>

#include "io/audio/ffmpeg.h"
#include "io/audio/headers.h"
#include "io/audio/input_file.h"

namespace melisma::io {

/// The packets of a file's main audio stream.
class Demuxer {
 public:
  enum class Result { packet, damage, end };

  /// Throws Error (audio) unless the file has an audio stream.
  explicit Demuxer(InputFile file);
  Demuxer(Demuxer&&) = delete;  // FFmpeg holds the address of file_.

  const std::string& name() const { return file_.name(); }
  const AVStream& stream() const { return *stream_; }
  const std::optional<WavHeader>& wav_header() const { return wav_; }
  /// Seconds, possibly a guess from the bit rate.
  std::optional<double> estimated_duration() const;
  /// The seconds of audio that the header promises, where it does.
  std::optional<double> promised_duration() const;
  /// After the end: whether a WAV file stopped before its header said it would.
  bool is_cut_off() const;

  /// Reading may go on after damage.
  Result read(AVPacket& packet);

 private:
  void open_container(const std::filesystem::path& extension);
  void choose_stream();

  InputFile file_;
  std::optional<WavHeader> wav_;
  Owned<AVIOContext> io_;
  Owned<AVFormatContext> format_;
  AVStream* stream_ = nullptr;
  int64_t last_damage_offset_ = -1;
};

}  // namespace melisma::io
