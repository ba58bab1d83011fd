#include "decode/settings.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "melisma/decoding_ops.h"
#include "model/languages.h"
#include "model/network.h"
#include "text/letters.h"

namespace melisma {
namespace {

constexpr ErrorKind kWrongCall = ErrorKind::invalid_argument;
constexpr double kMaxSeconds = 1e9;

bool is_automatic(const TranscribeOptions& options) {
  return options.languages.size() == 1 && letters_of(options.languages[0]) == U"auto";
}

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

void require_translation(const Network& network) {
  constexpr std::string_view kAdvice = "use one that can, such as small, medium or large-v3";
  if (!network.tokenizer.special().multilingual) {
    fail(kWrongCall, "task: this model knows only English, so it cannot translate; {}", kAdvice);
  }
  // Their decoders were cut down and trained again on transcripts alone; they ignore the task.
  if (network.shape.decoder_layers < network.shape.encoder_layers &&
      !network.speciality.translation) {
    fail(kWrongCall, "task: turbo and distilled models were not trained to translate; {}", kAdvice);
  }
}

std::vector<int32_t> suppressed_ids(const DecodeSettings& settings, const Tokenizer& tokenizer,
                                    int vocabulary) {
  const SpecialTokens& special = tokenizer.special();
  std::vector<int32_t> ids = settings.options.suppress_tokens;
  if (!ids.empty()) {
    ids.insert(ids.end(), {special.start, special.translate, special.transcribe,
                           special.start_of_lm, special.start_of_previous, special.no_speech});
  }
  if (std::erase(ids, -1) > 0) {
    ids.insert(ids.end(), tokenizer.non_speech_tokens().begin(),
               tokenizer.non_speech_tokens().end());
  }
  if (settings.batched) {  // Every token must be text that has a time.
    for (int32_t id = special.end + 1; id < vocabulary; ++id) ids.push_back(id);
  }
  return ids;
}

}  // namespace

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

void validate(const TranscribeOptions& options, const Model& model) {
  validate(options);
  const Network& network = model.network();
  const SpecialTokens& special = network.tokenizer.special();
  for (const std::string& language : options.languages) {
    if (!is_automatic(options) &&
        *find_language(language) >= (special.multilingual ? special.language_count : 1)) {
      fail(kWrongCall, "language: this model {} '{}'",
           special.multilingual ? "does not know" : "knows only English, not", language);
    }
  }
  if (options.task == Task::translate) require_translation(network);
  for (const int32_t token : options.suppress_tokens) {
    require_within("suppress tokens", token, -1, network.shape.vocabulary - 1);
  }
}

TranscribeOptions with_defaults_of(const Model& model, TranscribeOptions options) {
  const std::optional<std::string> language = model.default_language();
  if (language && options.languages.empty()) options.languages = {*language};
  return options;
}

DecodeSettings::DecodeSettings(const TranscribeOptions& options, const Tokenizer& tokenizer,
                               int vocabulary)
    : options(options),
      batched(mode_of(options) == Mode::batched),
      timestamp_tokens(!batched && !options.without_timestamps),
      suppressed(divide_up(vocabulary, 32)) {
  for (const std::string& language : options.languages)
    if (!is_automatic(options)) languages.push_back(*find_language(language));
  std::ranges::sort(languages);
  languages.erase(std::unique(languages.begin(), languages.end()), languages.end());
  if (languages.empty()) {
    languages.resize(tokenizer.special().multilingual ? tokenizer.special().language_count : 1);
    std::iota(languages.begin(), languages.end(), 0);
  }
  for (const int32_t id : suppressed_ids(*this, tokenizer, vocabulary))
    suppressed[id / 32] |= 1U << (id % 32U);
}

}  // namespace melisma
