#pragma once

#include <array>
#include <optional>
#include <vector>

#include "io/audio/backlog.h"
#include "io/audio/ffmpeg.h"
#include "io/audio/parties.h"

namespace melisma::io {

/// Silences a channel of a call where it holds nothing but the other one's crosstalk or echo. It
/// works in bands, where one voice shows between the peaks of the other.
class LeakGate {
 public:
  LeakGate();

  /// Measures the leakage, where the backlog has both parties. Must come before the first `pass`.
  void learn(const Backlog& backlog, const Parties& parties);
  /// Each channel's samples from the backlog's first hop to `end`. `common` marks sound that is
  /// alike in both channels, which only the left one keeps.
  std::array<std::vector<float>, 2> pass(const Backlog& backlog, int end, const Flags& common);

 private:
  static constexpr int kBands = 16;
  static constexpr int kWindow = 2 * kHop;
  using Spectrogram = std::array<Levels, kBands>;

  /// From one channel into the other.
  struct Leak {
    std::array<float, kBands> gains;  ///< Decibels.
    int hops;
  };

  std::array<Spectrogram, 2> measure(const Backlog& backlog, int hops) const;
  void learn_leak(int source, const std::array<Spectrogram, 2>& bands, const Party& party);
  static Flags find_own(const Spectrogram& victim, const Spectrogram& source, const Leak& leak);

  Owned<AVTXContext> transform_;
  av_tx_fn run_transform_ = nullptr;
  std::array<float, kWindow> window_{};
  std::array<std::optional<Leak>, 2> leaks_;  ///< By source.
};

}  // namespace melisma::io
