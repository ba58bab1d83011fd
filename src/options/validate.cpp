#include "options/validate.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "melisma/options.h"
#include "melisma/text.h"
#include "text/cue_rules.h"
#include "text/languages.h"
#include "text/letters.h"

namespace melisma {
namespace {

constexpr ErrorKind kWrongCall = ErrorKind::invalid_argument;
constexpr size_t kMaxTemperatures = 100;

/// Takes a copy, since rows are bound to what they may change.
template <class Options>
void validate_limits(Options options) {
  for (const Option& row : options_of(options)) {
    const std::optional<double> outlier = row.outlier();
    if (!outlier) continue;
    std::string words(row.name);
    std::ranges::replace(words, '_', ' ');
    fail(kWrongCall, "{}: expected {}, got {}", words, row.describe_type(), *outlier);
  }
}

void validate_search(const TranscribeOptions& options) {
  if (options.temperatures.empty() || options.temperatures.size() > kMaxTemperatures) {
    fail(kWrongCall, "temperature: expected 1 to {} of them, got {}", kMaxTemperatures,
         options.temperatures.size());
  }
  if (std::nearbyint(options.beam_size * options.patience) < 1) {
    fail(kWrongCall, "patience: {} with a beam size of {} would keep no result", options.patience,
         options.beam_size);
  }
}

void validate_clips(const TranscribeOptions& options) {
  double earliest = 0;
  for (const Clip& clip : options.clips) {
    if (clip.start < earliest || clip.start > clip.end.value_or(INFINITY)) {
      fail(kWrongCall, "clip timestamps: expected times in rising order, got a clip from {}",
           clip.start);
    }
    earliest = clip.end.value_or(INFINITY);
  }
}

void validate_mode(const TranscribeOptions& options) {
  if (options.hallucination_silence_threshold && !options.word_timestamps) {
    fail(kWrongCall, "the hallucination silence threshold needs word timestamps");
  }
  const TranscribeOptions usual;
  if (mode_of(options) == Mode::live) {
    if (!options.clips.empty()) fail(kWrongCall, "live mode takes no clip timestamps");
    if (!options.prefix.empty()) fail(kWrongCall, "live mode takes no prefix");
    if (options.script) fail(kWrongCall, "live mode cannot align a text");
  } else if (options.latency != usual.latency || options.end_pause != usual.end_pause) {
    fail(kWrongCall, "the latency and the end pause need live mode");
  }
  if (mode_of(options) == Mode::sequential) {
    if (options.fold_padding.value_or(false)) fail(kWrongCall, "folded padding needs batched mode");
    if (options.thin_encoder.value_or(false)) fail(kWrongCall, "a thin encoder needs batched mode");
  } else if (options.condition_on_previous_text.value_or(false)) {
    fail(kWrongCall, "conditioning on previous text needs sequential mode");
  } else if (options.hallucination_silence_threshold) {
    fail(kWrongCall, "the hallucination silence threshold needs sequential mode");
  } else if (options.max_initial_timestamp != usual.max_initial_timestamp) {
    fail(kWrongCall, "the max initial timestamp needs sequential mode");
  }
}

void validate_speakers(const TranscribeOptions& options) {
  constexpr size_t kMaxVoices = 100;
  constexpr size_t kMaxNameBytes = 200;
  const auto& [diarize, count, fewest, most, voices] = options.speakers;
  if (!diarize && (count > 0 || fewest > 0 || most > 0 || !voices.empty()))
    fail(kWrongCall, "a number of speakers, or a voice, needs diarize");
  if (diarize && mode_of(options) == Mode::live) fail(kWrongCall, "live mode cannot diarize");
  if (count > 0 && (fewest > 0 || most > 0))
    fail(kWrongCall, "give the number of speakers or its limits, not both");
  if (most > 0 && fewest > most)
    fail(kWrongCall, "min speakers: {} is over the max speakers, {}", fewest, most);
  if (voices.size() > kMaxVoices)
    fail(kWrongCall, "voice: expected at most {}, got {}", kMaxVoices, voices.size());
  for (const Voice& voice : voices) {
    const std::string& name = voice.name;
    if (name.empty() || name.size() > kMaxNameBytes || strip(on_one_line(name)) != name) {
      fail(kWrongCall,
           "voice: expected a name of 1 to {} bytes of UTF-8, on one line and with no space at its "
           "ends, got '{:.80}'",
           kMaxNameBytes, on_one_line(name));
    }
    if (std::ranges::count(voices, name, &Voice::name) > 1)
      fail(kWrongCall, "voice: '{}' is given twice", name);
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
  validate_limits(options);
  validate_search(options);
  validate_clips(options);
  validate_mode(options);
  validate_speakers(options);
}

void validate(const WriterOptions& options) {
  validate_limits(options);
  if (options.max_cue > 0 && options.min_cue > options.max_cue)
    fail(kWrongCall, "min cue: {} is over the max cue, {}", options.min_cue, options.max_cue);
  if (options.layout == Layout::segments && needs_rules(options))
    fail(kWrongCall, "the layout of segments has no reading speed, and no min or max cue");
}

}  // namespace melisma
