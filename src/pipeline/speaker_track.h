// What the speaker networks hear in one unbroken stretch of audio.
#pragma once

#include <future>

#include "pipeline/stream_context.h"
#include "pipeline/window_voices.h"

namespace melisma {

class SpeakerTrack {
 public:
  SpeakerTrack(const StreamContext& stream, const SpeakerNetworks& networks)
      : stream_(stream), networks_(networks) {}

  /// The work goes on beside the caller, who waits only if it is a batch of windows behind.
  void push(std::span<const float> samples);
  std::vector<WindowVoices> finish();

 private:
  /// Of the first `count` windows of `samples_`.
  void start_batch(int64_t count, bool is_last);
  void collect();

  const StreamContext& stream_;
  const SpeakerNetworks& networks_;
  std::vector<float> samples_;  // From the start of the next window.
  std::vector<WindowVoices> windows_;
  std::future<std::vector<WindowVoices>> batch_;
};

}  // namespace melisma
