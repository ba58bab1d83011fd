#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace melisma {

/// The voice detector, over one stream of finite samples at kSampleRate. It runs on the calling
/// thread, on a CPU device of its own, so detectors never wait for each other; they share their
/// weights.
class VoiceDetector {
 public:
  /// Samples for each probability: number i is about those from i * kStep.
  static constexpr int64_t kStep = 512;

  VoiceDetector();
  ~VoiceDetector();

  /// Appends the probability of speech for each step that the samples complete. The results do not
  /// depend on how the stream is divided; pushes of a second or more are the fastest.
  void push(std::span<const float> samples, std::vector<float>& probabilities);
  /// Ends the stream: a step that has begun is filled with zeros, and its probability appended.
  void finish(std::vector<float>& probabilities);

 private:
  class Layers;

  std::unique_ptr<Layers> layers_;
  /// The context of the next step, and then as much of that step as has come.
  std::vector<float> pending_;
};

}  // namespace melisma
