#pragma once

#include <optional>
#include <span>
#include <string>

#include "io/audio/headers.h"
#include "io/audio/input_file.h"

namespace melisma::io {

/// Reads WAV files that lie end to end as one: the first header, then the samples of each for as
/// long as their format stays the same. The sizes in that header do not describe the result.
class WavJoiner {
 public:
  /// `header` is the one at `start`, and has a format.
  WavJoiner(InputFile& file, int64_t start, const WavHeader& header);

  /// The number of bytes read, which is 0 only at the end.
  size_t read(std::span<char> bytes);

  /// Judged from the first header and the size of the file.
  std::optional<double> estimated_duration() const { return estimated_duration_; }
  /// After the end: whether the samples stopped before their header said they would.
  bool is_cut_off() const { return cut_off_; }
  /// After the end: the offset of a WAV file in another format, if one follows.
  std::optional<int64_t> next_part() const { return next_part_; }

 private:
  struct Found {
    int64_t offset;
    WavHeader header;
  };

  void take_samples();
  void skip_trailer();
  void enter(const Found& next);
  std::optional<Found> find_header(int64_t offset, std::string_view bytes);

  InputFile& file_;
  WavHeader header_;  ///< Of the file being read.
  int64_t position_;
  std::string taken_;
  size_t given_ = 0;  ///< Of `taken_`.
  std::optional<double> estimated_duration_;
  std::optional<int64_t> next_part_;
  bool cut_off_ = false;
  bool ended_ = false;
};

}  // namespace melisma::io
