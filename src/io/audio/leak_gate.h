#pragma once

#include <array>
#include <optional>
#include <vector>

#include "io/audio/echo_canceller.h"
#include "io/audio/parties.h"

namespace melisma::io {

/// Silences a channel of a call where it holds nothing but the other one's crosstalk or echo. It
/// works in bands, where one voice shows between the peaks of the other.
class LeakGate {
 public:
  /// Measures the leakage, where the sides have both parties. Must come before the first `pass`.
  void learn(const Sides& sides, const Parties& parties);
  /// Each channel's samples in the hops from `first` to `end`. `shared` marks sound that is alike
  /// in both channels, which only one keeps.
  Lanes pass(const Sides& sides, int first, int end, const Flags& shared) const;

 private:
  static constexpr int kBands = 16;
  using Spectrogram = std::array<Levels, kBands>;
  /// For each band, the hops in which it is mostly a fainter copy of the other channel.
  using Copies = std::array<Flags, kBands>;

  struct Bands {
    std::array<Spectrogram, 2> levels;
    std::array<Copies, 2> copies;
  };

  using Gains = std::array<float, kBands>;  ///< Decibels.
  using Views = std::array<std::span<const float>, 2>;

  /// From one channel into the other.
  struct Leak {
    std::optional<Gains> raw;
    std::optional<Gains> cancelled;  ///< What is left where the echo is taken away.
    int hops = 0;
  };

  /// Of the first `hops`, with each channel delayed by so many samples.
  static Bands measure(const Views& lanes, int hops, std::array<int, 2> delays = {});
  static Gains find_gains(const Bands& bands, int source, const Party& party,
                          const std::optional<Gains>& earlier);
  static Flags find_unexplained(const Spectrogram& victim, const Spectrogram& source,
                                const Gains& gains, int echo_hops, float decay,
                                const Copies* copies);
  Flags find_own(int channel, const Sides& sides, const Bands& bands) const;

  std::array<Leak, 2> leaks_;  ///< By source.
};

}  // namespace melisma::io
