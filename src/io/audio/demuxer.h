#pragma once

#include <memory>
#include <optional>

#include "io/audio/container.h"
#include "io/audio/timeline.h"

namespace melisma::io {

/// The packets of one audio stream, and what its container says about its time.
class Demuxer {
 public:
  enum class Result { packet, damage, end };

  /// `container` has found its parameters, and has given no packet yet.
  Demuxer(std::unique_ptr<Container> container, int stream_index);

  const std::string& name() const { return container_->file().name(); }
  const Container& container() const { return *container_; }
  const AVStream& stream() const { return *stream_; }

  ClockRules clock_rules() const;
  /// Seconds from the first sample to the last, possibly a guess from the bit rate.
  std::optional<double> estimated_duration() const;
  /// The same where the header promises it. `start` is the first sample's time in the container.
  std::optional<double> promised_duration(double start) const;
  /// After the end: whether a WAV file stopped before its header said it would.
  bool is_cut_off() const { return container_->wav() && container_->wav()->is_cut_off(); }

  /// Reading may go on after damage.
  Result read(AVPacket& packet);
  /// The bytes of a bare AAC stream that the last `read` passed over as junk.
  int64_t skipped_bytes() const { return skipped_bytes_; }
  /// After the end: moves on to a WAV or Ogg file that follows and needs a decoder of its own.
  bool open_next_part();

 private:
  void choose_stream(int index);
  std::optional<double> stated_duration() const;

  std::unique_ptr<Container> container_;
  AVStream* stream_ = nullptr;
  int64_t last_damage_offset_ = -1;
  int64_t skipped_bytes_ = 0;
  std::optional<int64_t> next_link_;  ///< The offset of the next file in a chain of Ogg.
};

}  // namespace melisma::io
