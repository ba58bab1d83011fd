// For an echo that no short filter matches, because it rings in a room, is distorted or keeps
// moving. Its phase is lost, but its power in each bin still follows that of its source.
#pragma once

#include <array>
#include <optional>
#include <span>

namespace melisma::io {

class EchoSuppressor {
 public:
  /// Nothing unless the victim is, for some time, such an echo and nothing else. `delay` is in
  /// samples. Both have whole hops.
  static std::optional<EchoSuppressor> fit(std::span<const float> source,
                                           std::span<const float> victim, int delay);

  /// Takes the echo's share out of each bin. Two voices seldom have the same ones.
  void apply(std::span<const float> source, std::span<float> victim) const;

 private:
  static constexpr int kBins = 256;
  /// The source's power a hop ahead, at the delay, ringing for a short and a long time, and spread
  /// over all bins.
  static constexpr int kCauses = 5;

  using Powers = std::array<float, kBins>;
  using Causes = std::array<Powers, kCauses>;
  class Frames;
  struct Frame;

  explicit EchoSuppressor(int delay);

  Powers echo_of(const Causes& causes) const;
  void refine(std::span<const Frame* const> frames, const Powers& noise);

  int delay_;
  Causes weights_;
};

}  // namespace melisma::io
