#pragma once

#include "pipeline/speech_track.h"
#include "pipeline/stream_context.h"

namespace melisma {

/// A stretch of audio as sequential mode hears it: its features may depend on all of it.
class Recording final : public AudioSink {
 public:
  /// It begins at frame `start` of the whole audio.
  Recording(StreamContext& stream, const AudioOrigin& origin, int64_t start, bool vad);

  void push(std::span<const float> samples) override;
  void finish() override;

  const AudioOrigin& origin() const { return origin_; }
  int64_t start() const { return start_; }
  int64_t frames() const { return samples_ / kFrameSamples; }
  double seconds() const { return static_cast<double>(samples_) / kSampleRate; }
  bool has_vad() const { return vad_; }

  // Once it is finished. Frames count from its start.
  /// At least a window's frames, with real silence after the audio.
  const Tensor& features() const { return features_; }
  /// The frames to transcribe, by the clips and the voice detector.
  std::vector<FrameRange> ranges() const;

 private:
  void take_regions();

  StreamContext& stream_;
  AudioOrigin origin_;
  int64_t start_;
  bool vad_;
  std::optional<SpeechTrack> track_;
  std::unique_ptr<Features> transform_;
  int64_t samples_ = 0;
  float peak_ = 0;
  std::vector<FrameRange> speech_;  // Padded.
  Tensor features_;
};

}  // namespace melisma
