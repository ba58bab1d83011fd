#include "io/audio/clock_zero.h"

#include <algorithm>
#include <set>

namespace melisma::io {
namespace {

// Streams are stored nearly in order of time, so one that has not appeared by then starts later.
constexpr double kMaxSearchSeconds = 12;
constexpr int kMaxSearchPackets = 5000;

bool is_played(const AVStream& stream) {
  if (stream.disposition & (AV_DISPOSITION_ATTACHED_PIC | AV_DISPOSITION_TIMED_THUMBNAILS)) {
    return false;
  }
  return is_audio(stream) || stream.codecpar->codec_type == AVMEDIA_TYPE_VIDEO;
}

/// Each programme of a broadcast has a clock of its own.
bool share_a_clock(const AVFormatContext& format, unsigned first, unsigned second) {
  const auto has_both = [&](const AVProgram* program) {
    const std::span streams(program->stream_index, program->nb_stream_indexes);
    return std::ranges::count(streams, first) > 0 && std::ranges::count(streams, second) > 0;
  };
  return format.nb_programs < 2 ||
         std::ranges::any_of(std::span(format.programs, format.nb_programs), has_both);
}

}  // namespace

std::optional<double> find_start_of_companions(const Container& container, int stream_index) {
  std::set<int> awaited;
  for (const AVStream* stream : container.streams()) {
    if (stream->index != stream_index && is_played(*stream) &&
        share_a_clock(container.format(), stream->index, stream_index)) {
      awaited.insert(stream->index);
    }
  }
  if (awaited.empty()) return {};

  // FFmpeg finds a picture's start only by decoding it, which packets alone make needless.
  Container again(container.file());
  std::optional<double> earliest;
  const auto note = [&](const AVStream& stream, int64_t timestamp) {
    const std::optional<double> start = seconds_of(timestamp, stream);
    if (start && awaited.erase(stream.index))
      earliest = std::min(earliest.value_or(*start), *start);
  };
  if (again.is("mov")) {
    for (const AVStream* stream : again.streams()) note(*stream, stream->start_time);
  }
  const Owned<AVPacket> packet = own(av_packet_alloc());
  for (int count = 0; count < kMaxSearchPackets && !awaited.empty(); ++count) {
    if (again.read(*packet) < 0) break;
    const AVStream& stream = *again.streams()[packet->stream_index];
    const int64_t timestamp = packet->pts != AV_NOPTS_VALUE ? packet->pts : packet->dts;
    if (!(packet->flags & AV_PKT_FLAG_DISCARD)) note(stream, timestamp);
    if (earliest && seconds_of(timestamp, stream) > *earliest + kMaxSearchSeconds) break;
  }
  // Elsewhere, what comes before 0 primes a codec and is not played.
  if (earliest && !container.has_loose_clock()) return std::max(*earliest, 0.0);
  return earliest;
}

}  // namespace melisma::io
