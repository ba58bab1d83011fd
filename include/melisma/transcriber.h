#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "melisma/audio.h"
#include "melisma/error.h"
#include "melisma/export.h"
#include "melisma/model.h"
#include "melisma/script.h"
#include "melisma/speakers.h"
#include "melisma/transcript.h"

namespace melisma {

enum class Mode {
  batched,     ///< Independent windows cut at pauses, decoded together.
  sequential,  ///< openai/whisper's loop: each window starts where the last one's text ended.
  live,        ///< For a Stream that is fed as people speak; see docs/live.md.
};

enum class Task { transcribe, translate };

/// A stretch of the audio, in seconds. No end means the end of the audio.
struct Clip {
  double start = 0;
  std::optional<double> end = {};
};

/// Silero voice detection.
struct VadOptions {
  double threshold = 0.5;
  double min_speech = 0.1;   ///< Seconds; shorter speech is dropped.
  double min_silence = 0.1;  ///< Seconds; shorter silence does not end speech.
  double padding = 0.4;      ///< Seconds kept on each side of speech.
  /// Speech ends below this probability. Unset is 0.15 under `threshold`.
  std::optional<double> exit_threshold = {};
};

/// Names, meanings and defaults are openai/whisper's where it has them. Each member has a row in
/// the options table (options.h).
struct TranscribeOptions {
  /// Unset is batched, unless an option below that only the sequential mode has is asked for.
  std::optional<Mode> mode = {};
  Task task = Task::transcribe;
  /// Codes, tags such as `pt-BR`, or English names. One fixes the language. With several, none or
  /// `auto`, it follows the speech in batched mode, and is detected once in sequential mode.
  /// Model::default_language, if there is one, stands in for none.
  std::vector<std::string> languages = {};
  std::vector<Clip> clips = {};

  std::string initial_prompt = {};
  bool carry_initial_prompt = false;  ///< Give it to every window, as batched mode always does.
  std::string hotwords = {};          ///< Given to every window, ahead of any prompt.
  std::string prefix = {};            ///< Text that the first window is taken to begin with.
  /// Sequential mode only, where it is the default.
  std::optional<bool> condition_on_previous_text = {};

  /// Tried in order until a result passes the thresholds below.
  std::vector<double> temperatures = {0.0, 0.2, 0.4, 0.6, 0.8, 1.0};
  int beam_size = 1;  ///< At temperature 0.
  double patience = 1;
  int best_of = 1;  ///< Samples drawn at temperatures above 0.
  std::optional<double> length_penalty = {};
  uint32_t seed = 0;
  int max_window_tokens = 224;
  /// Divides the positive logits of the window's tokens so far, and multiplies the negative ones.
  double repetition_penalty = 1;
  int no_repeat_ngram_size = 0;  ///< No run of so many tokens comes twice in a window; 0 is off.

  std::optional<double> compression_ratio_threshold = 2.4;
  std::optional<double> logprob_threshold = -1.0;
  std::optional<double> no_speech_threshold = 0.6;

  std::vector<int32_t> suppress_tokens = {-1};  ///< -1 stands for the non-speech symbols.
  bool suppress_blank = true;
  bool without_timestamps = false;     ///< Batched mode never uses timestamp tokens.
  double max_initial_timestamp = 1.0;  ///< Seconds; 0 is no limit.

  bool word_timestamps = false;
  std::string prepend_punctuations = "\"'“¿([{-";
  std::string append_punctuations = "\"'.。,，!！?？:：”)]}、";
  /// Seconds. Sequential mode only; needs word_timestamps.
  std::optional<double> hallucination_silence_threshold = {};

  std::optional<bool> vad = {};  ///< Unset is on in batched mode and off in sequential mode.
  VadOptions vad_options = {};
  // Shortcuts of batched mode. One that is unset is taken by the models that are known to lose
  // nothing by it, unless `shortcuts` is false.
  std::optional<bool> fold_padding = {};
  std::optional<bool> thin_encoder = {};
  bool shortcuts = true;

  // Of live mode, in seconds.
  double latency = 1;      ///< About how long after a word it is final. More is more accurate.
  double end_pause = 0.8;  ///< A pause this long makes all that came before it final.

  /// With `diarize`, segments come only at the end, when all the speakers are known.
  SpeakerOptions speakers = {};
  /// The segments are then its lines, with timed words, and come only at the end. It has no row.
  std::shared_ptr<const Script> script = {};
};

/// Throws Error (invalid_argument) for options that are wrong whatever the model and the audio.
MELISMA_EXPORT void validate(const TranscribeOptions& options);
/// The same, and for what this model cannot do, such as a language that it lacks.
MELISMA_EXPORT void validate(const TranscribeOptions& options, const Model& model);

/// The mode that the options ask for, by name or by what they need.
MELISMA_EXPORT Mode mode_of(const TranscribeOptions& options);

/// All optional. The functions are called on the thread that called transcribe.
struct TranscribeHooks {
  std::function<void(const Segment&)> on_segment = {};   ///< In order, as segments finish.
  std::function<void(double seconds)> on_progress = {};  ///< How much of the audio is done.
  WarningHandler on_warning = {};
  /// Set it, from any thread or a signal handler, and transcribe throws Error (cancelled).
  const std::atomic<bool>* cancel = nullptr;
};

/// Totals since a Transcriber was made. Stages of different windows overlap, so the times may sum
/// to more than the time that passed.
struct TranscriberStats {
  double audio_seconds = 0;
  int64_t windows = 0;  ///< Passes of the encoder.
  int64_t steps = 0;    ///< Passes of the decoder, each over a batch.
  int64_t tokens = 0;

  double reading_seconds = 0;
  double voice_detection_seconds = 0;
  double log_mel_seconds = 0;
  double encoder_seconds = 0;
  double decoder_seconds = 0;
  double alignment_seconds = 0;
  double speaker_seconds = 0;
};

struct LanguageProbability {
  std::string language;  ///< A code, such as `en`.
  double probability = 0;
};

struct Engine;

/// Turns audio into transcripts. Any number of threads may call transcribe at once: their windows
/// share the model's passes, and on the CPU each result is what that call would give alone.
class MELISMA_EXPORT Transcriber {
 public:
  static constexpr int kMaxBatchSize = 256;

  /// `batch_size` is the most windows decoded together; 0 suits the model and its device.
  /// To diarize, it needs `speakers`, such as `speaker_source()`.
  explicit Transcriber(const Model& model, int batch_size = 0, SpeakerSource speakers = {});
  Transcriber(const Transcriber&) = delete;
  Transcriber& operator=(const Transcriber&) = delete;
  ~Transcriber();

  /// Reads `audio` on the calling thread, and pushes it through a Stream (stream.h).
  Transcript transcribe(AudioSource& audio, const TranscribeOptions& options = {},
                        const TranscribeHooks& hooks = {});
  /// Mono samples at kSampleRate.
  Transcript transcribe(std::span<const float> samples, const TranscribeOptions& options = {},
                        const TranscribeHooks& hooks = {});

  /// Gives the lines of a script their times. `audio` is of either kind above. Throws Error (text)
  /// if they do not belong together.
  Transcript align(auto&& audio, Script script, TranscribeOptions options = {},
                   const TranscribeHooks& hooks = {}) {
    options.script = std::make_shared<const Script>(std::move(script));
    return transcribe(audio, options, hooks);
  }

  /// Every language of the model, the likeliest first, judged by the first 30 s of the samples.
  std::vector<LanguageProbability> detect_language(std::span<const float> samples,
                                                   const TranscribeHooks& hooks = {});

  /// Fetches and loads the speaker networks now, and not when they are first needed.
  void load_speaker_models();

  int batch_size() const;
  TranscriberStats stats() const;

 private:
  friend class Stream;

  std::shared_ptr<Engine> engine_;
};

/// Samples [begin, end).
struct SpeechRegion {
  int64_t begin = 0;
  int64_t end = 0;

  bool operator==(const SpeechRegion&) const = default;
};

/// Where the voice detector hears speech in mono samples at kSampleRate: in order, and without
/// padding. Of the hooks it heeds `cancel`.
MELISMA_EXPORT std::vector<SpeechRegion> find_speech(std::span<const float> samples,
                                                     const VadOptions& options = {},
                                                     const TranscribeHooks& hooks = {});

}  // namespace melisma
