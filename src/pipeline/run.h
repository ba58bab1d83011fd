#pragma once

#include <future>
#include <vector>

#include "decode/prompts.h"
#include "pipeline/scheduler.h"
#include "pipeline/speech_track.h"
#include "pipeline/transcript_builder.h"

namespace melisma {

/// Takes one unbroken stretch of one origin's audio.
class AudioSink {
 public:
  virtual ~AudioSink() = default;

  virtual void push(std::span<const float> samples) = 0;
  virtual void finish() = 0;
};

/// One call of Transcriber::transcribe: what its two modes share.
class Run {
 public:
  /// Gives the sink for a stretch that begins at a frame. It must last until it is finished.
  using OpenSink = std::function<AudioSink&(const AudioOrigin& origin, int64_t frame)>;

  Run(const Network& network, Scheduler& scheduler, Tally& tally, AudioSource& audio,
      const TranscribeOptions& options, const TranscribeHooks& hooks);
  Run(const Run&) = delete;
  /// Windows that are still in the scheduler are dropped.
  ~Run() { transcription_->abandoned = true; }

  std::shared_ptr<const Transcription> transcription() const { return transcription_; }
  const DecodeSettings& settings() const { return transcription_->settings; }
  const TranscribeOptions& options() const { return settings().options; }
  Prompts& prompts() { return prompts_; }
  TranscriptBuilder& transcript() { return transcript_; }

  /// Reads all the audio. A short hole is filled with silence; a long one ends a stretch.
  void read(Fidelity fidelity, const OpenSink& open);
  /// No stretch that is yet to be opened begins before this frame.
  int64_t position() const { return position_ / kFrameSamples; }
  /// Seconds read so far.
  double duration() const { return static_cast<double>(end_) / kSampleRate; }

  /// The language, if only one is allowed.
  std::optional<LanguageChoice> given_language() const;
  std::future<WindowResult> submit(WindowRequest request);
  /// Waits for a moment, and says whether the result is there.
  bool is_ready(const std::future<WindowResult>& result) const;
  WindowResult wait(std::future<WindowResult> result) const;
  /// The power in mel bands, for a WindowRequest.
  Tensor mel_of(std::span<const float> samples);

  void warn(const std::string& message) const;
  Transcript finish(std::optional<std::string> text = {});

  const Network& network;
  Scheduler& scheduler;
  Tally& tally;

 private:
  void throw_if_cancelled() const;
  bool read_block(AudioBlock& block, Fidelity fidelity);

  AudioSource& audio_;
  const TranscribeHooks& hooks_;
  std::shared_ptr<Transcription> transcription_;
  int64_t position_ = 0;  // In samples, as is the next.
  int64_t end_ = 0;
  Prompts prompts_;
  TranscriptBuilder transcript_;
};

/// The options' clips; all of the audio, whose end may lie past any real one, if there are none.
std::vector<FrameRange> clip_frames(const TranscribeOptions& options);

Transcript transcribe_sequential(Run& run);
Transcript transcribe_batched(Run& run);

}  // namespace melisma
