// What a file's own header says that FFmpeg's demuxers get wrong or keep to themselves.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "io/audio/input_file.h"

namespace melisma::io {

struct WavHeader {
  /// Where 24-bit samples sit in 32-bit words. FFmpeg takes both kinds for floating point.
  enum class Padding { none, low_byte, high_byte };

  bool big_endian = false;
  Padding padding = Padding::none;
  /// The start of the `fmt ` chunk's body. Empty if that comes after the samples.
  std::string format;
  int64_t block_bytes = 1;  ///< The unit of the samples: one for each channel, or a codec's block.
  int64_t bytes_per_second = 0;
  int64_t data_start = 0;
  /// The offset at which the samples should end; nothing if the header does not know.
  std::optional<int64_t> data_end;
};

/// Nothing unless a RIFF, RIFX or RF64 file begins at `start` and reaches its samples.
std::optional<WavHeader> read_wav_header(InputFile& file, int64_t start);

/// Whether this is one of the huge sizes, near 2^31 or 2^32, that programs put in a header when
/// they write to a pipe.
bool is_placeholder_size(uint64_t bytes);

/// Whether the file may hold its index after its samples, as MP4 and CAF files can.
bool has_trailing_index(InputFile& file);

}  // namespace melisma::io
