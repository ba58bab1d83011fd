#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/helpers.h"

namespace melisma {

/// The voice detector, over one stream of finite samples at kSampleRate. It runs on CPU
/// devices of its own, so detectors never wait for each other; they share their weights.
class VoiceDetector {
 public:
  /// Samples for each probability: number i is about those from i * kStep.
  static constexpr int64_t kStep = 512;

  /// With no `helpers` it runs on the calling thread. With some, up to so many other threads take
  /// a few seconds each, and the probabilities come later.
  explicit VoiceDetector(int helpers = 0);
  ~VoiceDetector();

  /// Appends the probability of speech for each step that the samples complete. The results do not
  /// depend on how the stream is divided; pushes of a second or more are the fastest.
  void push(std::span<const float> samples, std::vector<float>& probabilities);
  /// Appends those that are still to come.
  void catch_up(std::vector<float>& probabilities);
  /// Ends the stream: a step that has begun is filled with zeros, and its probability appended.
  void finish(std::vector<float>& probabilities);

 private:
  class Layers;

  struct Share;

  /// The whole steps of `pending_`, which leave it.
  void start_share(bool is_aside, std::vector<float>& probabilities);
  void take_first_share(std::vector<float>& probabilities);

  size_t most_shares_;
  std::vector<std::unique_ptr<Layers>> idle_;
  std::vector<float> state_;                    ///< The LSTM's. Each share has it in turn.
  std::vector<std::unique_ptr<Share>> shares_;  ///< Under way, in order.
  /// The context of the next step, and then what has come of it and of later ones.
  std::vector<float> pending_;
  Helpers helpers_;
};

}  // namespace melisma
