#pragma once

#include <future>
#include <vector>

#include "melisma/stream.h"
#include "pipeline/prompts.h"
#include "pipeline/scheduler.h"
#include "pipeline/speaker_models.h"
#include "pipeline/transcript_builder.h"

namespace melisma {

/// How long a thread may wait without looking at a flag that rings no bell.
inline constexpr std::chrono::milliseconds kPollTime{25};

/// Throws Error (audio) for a sample that is not finite or is absurd. `start` numbers the first.
void require_sound(std::span<const float> samples, int64_t start);

/// What all the streams of one Transcriber share.
struct Engine {
  /// `batch_size` is 0 for one that suits the model and its device.
  Engine(Model loaded, int batch_size, SpeakerSource speakers = {});

  Model model;
  Tally tally;
  SpeakerModels speaker_models;
  Scheduler scheduler;
  const std::shared_ptr<void> presence = std::make_shared<bool>();  ///< Each stream holds a copy.
};

/// What the stages of one stream share. One thread uses it, but any may ring or abandon its
/// transcription.
class StreamContext {
 public:
  /// The options must have passed `validate` for the engine's model. `post` takes the events that
  /// have no hook.
  StreamContext(Engine& engine, const TranscribeOptions& options, TranscribeHooks hooks,
                std::function<void(StreamEvent)> post = {});
  StreamContext(const StreamContext&) = delete;
  /// Windows that are still in the scheduler are dropped.
  ~StreamContext() { transcription_->abandoned = true; }

  const std::shared_ptr<Transcription>& transcription() const { return transcription_; }
  const Abilities& abilities() const { return recogniser.abilities(); }
  const Vocabulary& vocabulary() const { return recogniser.vocabulary(); }
  const DecodeSettings& settings() const { return transcription_->settings; }
  const TranscribeOptions& options() const { return settings().options; }
  Prompts& prompts() { return prompts_; }
  TranscriptBuilder& transcript() { return transcript_; }

  /// The options' clips; all of the audio, up to kNever, if there are none.
  std::vector<FrameRange> clips() const;
  /// The language, if only one is allowed or the model cannot tell.
  std::optional<LanguageChoice> given_language() const;
  /// None if it is off. Sequential mode has its own default.
  std::optional<VadOptions> voice_detection() const {
    return options().vad.value_or(true) ? std::optional(options().vad_options) : std::nullopt;
  }
  /// The threads that may work for this stream beside its own: none unless a GPU leaves cores free,
  /// and few streams use them.
  int helpers() const { return helpers_; }
  /// For audio that is heard for a decision, and never written.
  Shortcuts unwritten_shortcuts() const {
    return {.fold_padding = options().fold_padding.value_or(options().shortcuts)};
  }

  /// Notes that no stretch yet to be opened begins before one sample, and that the audio lasts
  /// until another.
  void move_to(int64_t position, int64_t end);
  /// The first, as a frame.
  int64_t position() const { return position_ / kFrameSamples; }
  /// The second, in seconds.
  double duration() const { return static_cast<double>(end_) / kSampleRate; }

  Tensor features_of(std::span<const float> samples);
  std::future<WindowResult> submit(WindowRequest request);
  /// Waits for a moment, and says whether the result is there.
  bool is_ready(const std::future<WindowResult>& result) const;
  WindowResult wait(std::future<WindowResult> result) const;

  void warn(const std::string& message) const;
  void throw_if_cancelled() const;

  const Recogniser& recogniser;
  Scheduler& scheduler;
  SpeakerModels& speaker_models;
  Tally& tally;
  const std::function<void(StreamEvent)> post;
  const std::shared_ptr<const ScriptIndex> script;  ///< Null unless the options have one.

 private:
  TranscribeHooks hooks_;
  std::shared_ptr<Transcription> transcription_;
  std::shared_ptr<void> presence_;
  int helpers_;
  int64_t position_ = 0;
  int64_t end_ = 0;
  Prompts prompts_;
  TranscriptBuilder transcript_;
};

/// Takes one unbroken stretch of one origin's audio.
class AudioSink {
 public:
  virtual ~AudioSink() = default;

  virtual void push(std::span<const float> samples) = 0;
  virtual void finish() = 0;
};

/// A way from stretches of audio to windows, and from those to the context's transcript.
class StreamMode {
 public:
  virtual ~StreamMode() = default;

  /// The sink for a stretch that begins at a frame. It lasts until it is finished.
  virtual AudioSink& open(const AudioOrigin& origin, int64_t frame) = 0;
  /// Passes on what has become final, without waiting for windows that are under way.
  virtual void collect() {}
  /// For when no more audio waits to be pushed.
  virtual void catch_up() {}
  /// Transcribes all that is left, once every sink is finished. More may be opened afterwards.
  virtual void drain() = 0;
  /// The whole text, if it is not the segments' joined.
  virtual std::optional<std::string> text() const { return {}; }
};

std::unique_ptr<StreamMode> make_batched_mode(StreamContext& stream);
std::unique_ptr<StreamMode> make_live_mode(StreamContext& stream);
std::unique_ptr<StreamMode> make_sequential_mode(StreamContext& stream);
/// It can be drained only once.
std::unique_ptr<StreamMode> with_speakers(StreamContext& stream, std::unique_ptr<StreamMode> mode);

}  // namespace melisma
