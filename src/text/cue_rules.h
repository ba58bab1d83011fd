#pragma once

#include <string_view>

#include "melisma/writers.h"

namespace melisma {

/// Whether they set a limit that the layout of segments does not have.
inline bool needs_rules(const WriterOptions& options) {
  return options.max_reading_speed > 0 || options.min_cue > 0 || options.max_cue > 0;
}

/// The limits of a subtitle: Netflix's for adults, unless the options give others. Times are in
/// milliseconds.
struct CueRules {
  /// Two frames at 24 a second.
  static constexpr int64_t kGap = 84;
  /// No cue holds a pause of this length.
  static constexpr int64_t kSilence = 1000;

  CueRules(std::string_view language, const WriterOptions& options);

  /// For so many columns.
  int64_t reading_time(int64_t width) const {
    return static_cast<int64_t>(1000 * static_cast<double>(width) / columns_per_second);
  }

  int64_t width = 42;
  int lines = 2;
  size_t words = 128;
  double columns_per_second = 17;
  int64_t shortest = 834;
  int64_t longest = 7000;
};

}  // namespace melisma
