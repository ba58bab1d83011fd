// The way by which one channel's sound reaches the other: a delay and a short filter.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

namespace melisma::io {

class EchoPath {
 public:
  /// A path that carries nothing yet. `delay` is in samples, and that of its strongest part.
  explicit EchoPath(int delay) : delay_(delay) {}

  int delay() const { return delay_; }

  /// Fits the filter where the victim has least sound of its own.
  void fit(std::span<const float> source, std::span<const float> victim);
  /// What arrives of `source`, which has as many samples.
  std::vector<float> echo_of(std::span<const float> source) const;

 private:
  /// The filter reaches 8 ms before the delay, and 24 ms after it.
  static constexpr int kTaps = 512;
  static constexpr int kEarlyTaps = 128;

  /// A residue under `floor` times the source's power counts as that much.
  void refine(std::span<const float> source, std::span<const float> residue, float floor);

  int delay_;
  std::array<float, kTaps> taps_{};
};

/// By source, the delay in samples at which the other channel follows it, if it does at all.
std::array<std::optional<int>, 2> find_echo_delays(std::span<const float> left,
                                                   std::span<const float> right);

}  // namespace melisma::io
