#include "options/validate.h"

#include <cmath>

#include "core/fail.h"
#include "melisma/decoding_ops.h"
#include "text/languages.h"
#include "text/letters.h"

namespace melisma {
namespace {

constexpr ErrorKind kWrongCall = ErrorKind::invalid_argument;
constexpr double kMaxSeconds = 1e9;

/// NaN is in no range.
void require_within(std::string_view name, std::optional<double> value, double low, double high) {
  if (value && !(*value >= low && *value <= high)) {
    fail(kWrongCall, "{}: expected {} to {}, got {}", name, low, high, *value);
  }
}

void validate_search(const TranscribeOptions& options) {
  if (options.temperatures.empty()) fail(kWrongCall, "temperature: expected at least one");
  require_within("number of temperatures", options.temperatures.size(), 1, 100);
  for (const double temperature : options.temperatures)
    require_within("temperature", temperature, 0, 100);
  require_within("beam size", options.beam_size, 1, ops::kMaxBeams);
  require_within("best of", options.best_of, 1, ops::kMaxBeams);
  require_within("patience", options.patience, 0, 100);
  if (std::nearbyint(options.beam_size * options.patience) < 1) {
    fail(kWrongCall, "patience: {} with a beam size of {} would keep no result", options.patience,
         options.beam_size);
  }
  require_within("length penalty", options.length_penalty, 0, 1);
  require_within("max window tokens", options.max_window_tokens, 2, 448);
  require_within("repetition penalty", options.repetition_penalty, 0.01, 100);
  require_within("no repeat ngram size", options.no_repeat_ngram_size, 0, 448);
  require_within("compression ratio threshold", options.compression_ratio_threshold, 0, INFINITY);
  require_within("logprob threshold", options.logprob_threshold, -INFINITY, INFINITY);
  require_within("no speech threshold", options.no_speech_threshold, 0, INFINITY);
  require_within("max initial timestamp", options.max_initial_timestamp, 0, 30);
  for (const int32_t token : options.suppress_tokens)
    require_within("suppress tokens", token, -1, INT32_MAX);
}

void validate_times(const TranscribeOptions& options) {
  double earliest = 0;
  for (const Clip& clip : options.clips) {
    if (!(clip.start >= earliest && clip.start <= clip.end.value_or(INFINITY))) {
      fail(kWrongCall, "clip timestamps: expected times from 0 in rising order, got a clip from {}",
           clip.start);
    }
    require_within("clip timestamps", clip.end.value_or(clip.start), 0, kMaxSeconds);
    earliest = clip.end.value_or(INFINITY);
  }
  require_within("hallucination silence threshold", options.hallucination_silence_threshold, 0,
                 kMaxSeconds);
  require_within("vad threshold", options.vad_options.threshold, 0, 1);
  require_within("vad exit threshold", options.vad_options.exit_threshold, 0, 1);
  require_within("vad min speech", options.vad_options.min_speech, 0, 30);
  require_within("vad min silence", options.vad_options.min_silence, 0, 30);
  require_within("vad padding", options.vad_options.padding, 0, 5);
}

void validate_mode(const TranscribeOptions& options) {
  if (options.hallucination_silence_threshold && !options.word_timestamps) {
    fail(kWrongCall, "the hallucination silence threshold needs word timestamps");
  }
  if (mode_of(options) == Mode::sequential) {
    if (options.fold_padding.value_or(false)) fail(kWrongCall, "folded padding needs batched mode");
  } else if (options.condition_on_previous_text.value_or(false)) {
    fail(kWrongCall, "conditioning on previous text needs sequential mode");
  } else if (options.hallucination_silence_threshold) {
    fail(kWrongCall, "the hallucination silence threshold needs sequential mode");
  } else if (options.max_initial_timestamp != TranscribeOptions().max_initial_timestamp) {
    fail(kWrongCall, "the max initial timestamp needs sequential mode");
  }
}

}  // namespace

bool is_automatic(const TranscribeOptions& options) {
  return options.languages.size() == 1 && letters_of(options.languages[0]) == U"auto";
}

Mode mode_of(const TranscribeOptions& options) {
  const bool needs_loop =
      options.condition_on_previous_text.value_or(false) ||
      options.hallucination_silence_threshold ||
      options.max_initial_timestamp != TranscribeOptions().max_initial_timestamp;
  return options.mode.value_or(needs_loop ? Mode::sequential : Mode::batched);
}

void validate(const TranscribeOptions& options) {
  for (const std::string& language : options.languages) {
    if (!is_automatic(options) && !find_language(language)) {
      fail(
          kWrongCall,
          "language: expected auto, a code such as de or pt-BR, or a name such as German, got '{}'",
          language);
    }
  }
  validate_search(options);
  validate_times(options);
  validate_mode(options);
}

}  // namespace melisma
