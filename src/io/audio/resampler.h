#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "io/audio/ffmpeg.h"

namespace melisma::io {

/// Turns frames of one rate, format and layout into lanes of samples at kSampleRate.
class Resampler {
 public:
  enum class Output {
    mix,
    /// The mix in 16 bits, with the arithmetic of the ffmpeg program: what openai/whisper hears.
    rounded_mix,
    channels,
    /// Two lanes: the front centre, and the mean of the other channels.
    centre_and_rest,
  };

  /// For frames shaped like `shape`. Throws Error (audio), whose message starts with `name`.
  Resampler(const AVFrame& shape, Output output, std::string name);

  /// Appends to each lane. With no frame, appends what the filter still holds.
  void convert(const AVFrame* frame, std::span<std::vector<float>> lanes);

 private:
  int initialise(const AVFrame& shape, int lanes, const std::vector<double>& weights);
  int run(const AVFrame* frame, std::span<std::vector<float>> lanes);
  void check(int status) const;

  Output output_;
  std::string name_;
  Owned<SwrContext> context_;
  std::vector<int16_t> rounded_;
};

/// The index of the front centre, or a negative number. Without labels it is the usual one.
int centre_channel(const AVFrame& frame);

}  // namespace melisma::io
