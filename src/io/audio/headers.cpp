#include "io/audio/headers.h"

#include <algorithm>
#include <cctype>

namespace melisma::io {
namespace {

constexpr int kMaxChunks = 256;
constexpr uint64_t kMaxDataBytes = uint64_t{1} << 60;
constexpr int64_t kMaxPipedHeaderBytes = 16 << 20;

void set_format(WavHeader& header, const std::string& format) {
  if (format.size() < 14) return;
  const auto field = [&](size_t offset, size_t size) {
    return static_cast<int64_t>(read_number(format.substr(offset, size), header.big_endian));
  };
  header.format = format;
  header.bytes_per_second = field(8, 4);
  header.block_bytes = std::max<int64_t>(field(12, 2), 1);
}

/// `format` is the body of a little-endian `fmt ` chunk, and `data` the start of the samples.
WavHeader::Padding find_padding(std::string_view format, std::string_view data) {
  using enum WavHeader::Padding;
  const auto field = [&](size_t offset) {
    return offset + 2 <= format.size() ? read_number(format.substr(offset, 2), false) : 0;
  };
  constexpr uint64_t kInteger = 1;
  constexpr uint64_t kExtensible = 0xFFFE;
  const bool extensible = field(0) == kExtensible;
  const uint64_t encoding = extensible ? field(24) : field(0);
  const uint64_t valid_bits = extensible ? field(18) : field(14);
  const uint64_t channels = field(2);
  const uint64_t frame_bytes = field(12);
  if (encoding != kInteger || valid_bits != 24 || frame_bytes != 4 * channels) return none;

  bool low_byte_used = false;
  bool high_byte_used = false;
  for (size_t i = 0; i + 4 <= data.size(); i += 4) {
    low_byte_used |= data[i] != '\0';
    high_byte_used |= data[i + 3] != '\0' && data[i + 3] != '\xFF';
  }
  // The extensible format pads the low byte, though not every writer obeys. With the plain header,
  // ALSA pads the high byte, and Cool Edit fills all four with a float.
  if (extensible) return low_byte_used && !high_byte_used ? high_byte : low_byte;
  return high_byte_used ? none : high_byte;
}

/// Whether samples go on past the stated end, as they do when a recorder dies between two updates
/// of its header. What rightly follows samples is short, or begins with the name of a chunk or tag.
bool has_samples_after(InputFile& file, int64_t start, int64_t size) {
  const int64_t data_end = start + size;
  constexpr int64_t kMinBytes = 32 << 10;
  if (file.size().value_or(0) - data_end < kMinBytes) return false;
  const std::string name = file.peek(data_end + size % 2, 3);
  return !std::ranges::all_of(name, [](unsigned char byte) { return std::isalnum(byte) != 0; });
}

}  // namespace

std::optional<WavHeader> read_wav_header(InputFile& file, int64_t start) {
  const std::string magic = file.peek(start, 4);
  const bool has_64_bit_sizes = magic == "RF64" || magic == "BW64";
  WavHeader header;
  header.big_endian = magic == "RIFX";
  if ((magic != "RIFF" && !header.big_endian && !has_64_bit_sizes) ||
      file.peek(start + 8, 4) != "WAVE") {
    return {};
  }
  int64_t offset = start + 12;
  for (int chunk = 0; chunk < kMaxChunks; ++chunk) {
    if (!file.size() && offset - start > kMaxPipedHeaderBytes) break;
    const std::string tag = file.peek(offset, 4);
    uint64_t size = read_number(file.peek(offset + 4, 4), header.big_endian);
    offset += 8;
    if (tag == "fmt ") set_format(header, file.peek(offset, std::min<uint64_t>(size, 26)));
    if (tag == "data") {
      header.data_start = offset;
      if (has_64_bit_sizes) size = read_number(file.peek(start + 28, 8), false);
      if (size > 0 && size < kMaxDataBytes && !is_placeholder_size(size) &&
          !has_samples_after(file, offset, static_cast<int64_t>(size))) {
        header.data_end = offset + size;
      }
      const size_t inspected =
          std::min<int64_t>(header.data_end.value_or(INT64_MAX) - offset, 4096);
      if (!header.big_endian)
        header.padding = find_padding(header.format, file.peek(offset, inspected));
      return header;
    }
    offset += static_cast<int64_t>(size + size % 2);
  }
  return {};
}

bool is_placeholder_size(uint64_t bytes) {
  return (bytes >= 0x7EFF0000 && bytes <= 0x80010000) ||
         (bytes >= 0xFFFF0000 && bytes <= 0xFFFFFFFF);
}

bool has_trailing_index(InputFile& file) {
  if (file.peek(0, 4) == "caff") return true;
  if (file.peek(4, 4) != "ftyp") return false;
  int64_t offset = 0;
  for (int box = 0; box < kMaxChunks; ++box) {
    const std::string type = file.peek(offset + 4, 4);
    if (type == "moov") return false;
    if (type == "mdat") break;
    offset += static_cast<int64_t>(read_number(file.peek(offset, 4), true));
  }
  return true;
}

}  // namespace melisma::io
