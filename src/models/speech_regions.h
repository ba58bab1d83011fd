#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "melisma/transcriber.h"

namespace melisma {

/// Turns a stream of VoiceDetector's probabilities into regions by Silero's rules. Regions come in
/// order, unpadded, and as long as the speech lasts.
class SpeechRegionFinder {
 public:
  explicit SpeechRegionFinder(const VadOptions& options);

  /// Appends the regions that these probabilities close.
  void push(std::span<const float> probabilities, std::vector<SpeechRegion>& regions);
  /// Ends a stream of `samples` in all; speech that is still open ends with it.
  void finish(int64_t samples, std::vector<SpeechRegion>& regions);

  /// Before this sample nothing will change: what is in no region given so far, nor after
  /// open_since(), is not speech. It never moves back, but for finish cutting it to the stream.
  int64_t settled() const;
  /// Where speech began that is sure to be kept and has not been closed. It lasts to settled() at
  /// least.
  std::optional<int64_t> open_since() const;

 private:
  void close(int64_t end, std::vector<SpeechRegion>& regions);

  double enter_threshold_;
  double exit_threshold_;
  double min_speech_;   ///< Samples.
  double min_silence_;  ///< Samples.

  int64_t position_ = 0;          ///< The first sample of the next step.
  std::optional<int64_t> begin_;  ///< Of the speech in progress, however short.
  std::optional<int64_t> pause_;  ///< Where it ends unless it resumes soon.
};

}  // namespace melisma
