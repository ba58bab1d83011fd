#pragma once

#include <array>
#include <optional>
#include <vector>

#include "io/audio/backlog.h"
#include "io/audio/echo_path.h"
#include "io/audio/echo_suppressor.h"

namespace melisma::io {

using Lanes = std::array<std::vector<float>, 2>;

/// Both channels over all the hops of a backlog.
struct Sides {
  std::array<std::span<const float>, 2> raw;  ///< In the backlog.
  Lanes samples;                              ///< Less the echoes, as are the levels.
  std::array<Levels, 2> levels;
  /// The hops from which an echo was certainly taken.
  std::array<Flags, 2> cancelled;
  /// By source, the delay in samples of its echo in the other channel, where that is known.
  std::array<std::optional<int>, 2> echo_delays;
};

/// Subtracts from each channel of a call what is a linear echo of the other, and suppresses the
/// echo that this leaves. A channel in which none is found keeps its samples.
class EchoCanceller {
 public:
  /// Looks for echoes in the hops from `from` on. One that was found before stays unless bettered.
  void learn(const Backlog& backlog, int from);
  Sides cancel(const Backlog& backlog) const;

 private:
  std::array<std::optional<EchoPath>, 2> paths_;  ///< By source.
  std::array<std::optional<int>, 2> delays_;      ///< Also of echoes that no path fits.
  std::array<std::optional<EchoSuppressor>, 2> suppressors_;
};

}  // namespace melisma::io
