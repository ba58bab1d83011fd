#include "io/audio/demuxer.h"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "core/fail.h"
#include "io/audio/clock_zero.h"

namespace melisma::io {
namespace {

/// FFmpeg passes on the first header of the next file in a chain, but keeps to the old rate.
bool starts_vorbis_link(const Container& container, const AVPacket& packet) {
  const std::string_view bytes(reinterpret_cast<const char*>(packet.data), packet.size);
  return bytes.starts_with("\1vorbis") && packet.pos > 0 && container.streams().size() == 1 &&
         container.is("ogg");
}

}  // namespace

Demuxer::Demuxer(std::unique_ptr<Container> container, int stream_index)
    : container_(std::move(container)) {
  choose_stream(stream_index);
}

void Demuxer::choose_stream(int index) {
  const std::span streams = container_->streams();
  if (index >= std::ssize(streams) || !is_audio(*streams[index])) {
    fail(ErrorKind::audio, "{}: has no audio stream", name());
  }
  stream_ = streams[index];
  for (AVStream* stream : streams) {
    stream->discard = stream == stream_ ? AVDISCARD_DEFAULT : AVDISCARD_ALL;
  }
}

ClockRules Demuxer::clock_rules() const {
  ClockRules rules;
  rules.zero = find_start_of_companions(*container_, stream_->index);
  // FLV is what live streams are sent in.
  rules.is_loose = container_->has_loose_clock() || container_->is("flv");
  if (stream_->pts_wrap_bits < 63 && container_->has_loose_clock()) {
    rules.period = std::ldexp(av_q2d(stream_->time_base), stream_->pts_wrap_bits);
  }
  const AVFormatContext& format = container_->format();
  if (container_->is("matroska") && format.duration > 0 &&
      format.duration_estimation_method == AVFMT_DURATION_FROM_STREAM) {
    // Writers differ on whether the length counts from 0.
    const double start = std::max(seconds_of(stream_->start_time, *stream_).value_or(0), 0.0);
    rules.end = start + static_cast<double>(format.duration) / AV_TIME_BASE;
  }
  return rules;
}

std::optional<double> Demuxer::stated_duration() const {
  if (stream_->duration > 0) return seconds_of(stream_->duration, *stream_);
  const int64_t microseconds = container_->format().duration;
  if (microseconds > 0) return static_cast<double>(microseconds) / AV_TIME_BASE;
  return {};
}

std::optional<double> Demuxer::estimated_duration() const {
  if (container_->wav()) return container_->wav()->estimated_duration();
  const std::optional<double> stated = stated_duration();
  const std::optional<int64_t> size = container_->file().size();
  if (stated && size && container_->is("mpegts,mpeg,flv")) {
    // It is the last timestamp less the first, so it counts a jump of the clock.
    constexpr int64_t kLowBitRate = 16'000;
    constexpr double kSlackSeconds = 60;
    const int64_t bit_rate = std::max(stream_->codecpar->bit_rate / 2, kLowBitRate);
    if (*stated > kSlackSeconds + 8.0 * *size / bit_rate) return {};
  }
  return stated;
}

std::optional<double> Demuxer::promised_duration(double start) const {
  const AVFormatContext& format = container_->format();
  if (container_->wav_header() || format.duration_estimation_method != AVFMT_DURATION_FROM_STREAM) {
    return {};
  }
  const AVCodecParameters& codec = *stream_->codecpar;
  const uint64_t frame_bytes =
      av_get_exact_bits_per_sample(codec.codec_id) / 8 * codec.ch_layout.nb_channels;
  if (is_placeholder_size(stream_->duration * frame_bytes)) return {};

  // A picture can outlast its sound, and few containers time each stream.
  const bool is_alone = std::ranges::all_of(container_->streams(), [&](const AVStream* stream) {
    return stream == stream_ || (stream->disposition & AV_DISPOSITION_ATTACHED_PIC);
  });
  if (stream_->duration > 0 && (is_alone || container_->is("mov"))) {
    // Some formats count it from 0 and some from the first sample. The lesser is safe.
    const bool counts_from_start = container_->is("mov") && container_->file().size();
    return *stated_duration() - (counts_from_start ? 0 : std::max(start, 0.0));
  }
  int64_t end = is_alone ? format.duration : 0;  // Microseconds.
  if (const AVDictionaryEntry* tag = av_dict_get(stream_->metadata, "DURATION", nullptr, 0)) {
    av_parse_time(&end, tag->value, 1);
  }
  if (end <= 0) return {};
  return static_cast<double>(end) / AV_TIME_BASE - std::max(start, 0.0);
}

Demuxer::Result Demuxer::read(AVPacket& packet) {
  const int64_t start = container_->position();
  int status = 0;
  do {
    status = container_->read(packet);
  } while (status >= 0 && packet.stream_index != stream_->index);
  // A parser keeps the demuxer a frame ahead, so less than two of the largest proves nothing.
  constexpr int kMaxAacBytesPerChannel = 800;
  const int channels = std::max(stream_->codecpar->ch_layout.nb_channels, 2);
  const int64_t extra = container_->position() - start - packet.size;
  const bool has_skipped = extra > 2 * kMaxAacBytesPerChannel * channels && container_->is("aac");
  skipped_bytes_ = has_skipped ? extra : 0;
  if (status >= 0 && starts_vorbis_link(*container_, packet)) {
    next_link_ = container_->start() + packet.pos;
    return Result::end;
  }
  if (status >= 0) return Result::packet;

  // A demuxer that fails twice without advancing will never recover.
  const int64_t offset = container_->position();
  if ((status == AVERROR_EOF && !container_->has_read_error()) || offset <= last_damage_offset_) {
    return Result::end;
  }
  last_damage_offset_ = offset;
  return Result::damage;
}

bool Demuxer::open_next_part() {
  const std::optional<int64_t> start =
      container_->wav() ? container_->wav()->next_part() : std::exchange(next_link_, {});
  if (!start) return false;
  auto next = std::make_unique<Container>(container_->file(), *start);
  next->find_parameters();
  if (next->streams().empty() || !is_audio(*next->streams()[0])) return false;
  container_ = std::move(next);
  last_damage_offset_ = -1;
  choose_stream(0);
  return true;
}

}  // namespace melisma::io
