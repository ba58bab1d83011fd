#include "io/audio/lost_bytes.h"

#include <algorithm>
#include <string_view>

namespace melisma::io {
namespace {

/// A parser leaves junk attached to a frame. No frame is both this big and far above the average.
constexpr int64_t kSuspectBytes = 8192;
/// Less than this in one place is padding or a small tag, which must not add up to a hole.
constexpr double kMinLossSeconds = 0.1;

std::string_view bytes_of(const AVPacket& packet) {
  return {reinterpret_cast<const char*>(packet.data), static_cast<size_t>(packet.size)};
}

/// The end of an ID3v2 tag that opens the packet, perhaps after an ID3v1 tag, or else 0.
int64_t end_of_tag(std::string_view bytes) {
  constexpr size_t kVersion1Bytes = 128;
  constexpr size_t kHeaderBytes = 10;
  const size_t start = bytes.starts_with("TAG") ? kVersion1Bytes : 0;
  if (bytes.size() < start + kHeaderBytes || !bytes.substr(start).starts_with("ID3")) return 0;
  int64_t size = 0;
  for (const char byte : bytes.substr(start + 6, 4)) size = size << 7 | (byte & 0x7F);
  return size + static_cast<int64_t>(start + kHeaderBytes);
}

}  // namespace

bool is_tag_or_padding(const AVPacket& packet) {
  const std::string_view bytes = bytes_of(packet);
  return bytes.starts_with("ID3") || bytes.starts_with("TAG") || bytes.starts_with("APETAGEX") ||
         bytes.starts_with("LYRICS") || bytes.find_first_not_of('\0') == std::string_view::npos;
}

void LostBytes::note(const AVPacket& packet, bool is_decodable, int64_t skipped) {
  const std::string_view bytes = bytes_of(packet);
  const int64_t offset = offset_;
  offset_ += packet.size;
  // A picture in a tag is cut into packets wherever it looks like a frame.
  tag_end_ = std::max(tag_end_, offset + end_of_tag(bytes));
  const size_t zeros = std::min(bytes.find_first_not_of('\0'), bytes.size());
  if (offset < tag_end_ || (zeros == 0 && is_tag_or_padding(packet))) return;

  const int64_t usual = good_packets_ > 0 ? good_bytes_ / good_packets_ : packet.size;
  int64_t good = is_decodable ? packet.size - static_cast<int64_t>(zeros) : 0;
  if (good > std::max(kSuspectBytes, 4 * usual)) good = usual;
  untimed_bytes_ += skipped + packet.size - good;
  good_bytes_ += good;
  good_packets_ += good > 0;
}

double LostBytes::lost_seconds(double decoded_seconds) {
  // The rate is known only after some audio.
  if (untimed_bytes_ > 0 && good_bytes_ > 0 && decoded_seconds > 0) {
    const double seconds = decoded_seconds * untimed_bytes_ / good_bytes_;
    if (seconds >= kMinLossSeconds) lost_seconds_ += seconds;
  }
  untimed_bytes_ = 0;
  return lost_seconds_;
}

}  // namespace melisma::io
