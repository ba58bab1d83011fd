#include "models/abilities.h"

#include <climits>

#include "core/fail.h"
#include "models/recogniser.h"
#include "options/validate.h"
#include "text/languages.h"

namespace melisma {
namespace {

constexpr ErrorKind kWrongCall = ErrorKind::invalid_argument;
constexpr std::string_view kAdvice = "use one that can, such as small, medium or large-v3";

/// Rising, and empty for none or `auto`.
std::vector<int> named_languages(const TranscribeOptions& options) {
  std::vector<int> named;
  if (is_automatic(options)) return named;
  for (const std::string& language : options.languages) named.push_back(*find_language(language));
  std::ranges::sort(named);
  named.erase(std::unique(named.begin(), named.end()), named.end());
  return named;
}

void validate_languages(const TranscribeOptions& options, const Abilities& abilities) {
  const std::vector<int>& known = abilities.languages;
  for (const std::string& language : options.languages) {
    if (is_automatic(options) || std::ranges::binary_search(known, *find_language(language)))
      continue;
    if (known.size() > 1)
      fail(kWrongCall,
           "language: this model does not know '{}'; use one that does, such as large-v3",
           language);
    fail(kWrongCall, "language: this model knows only {}, not '{}'", english_name(known[0]),
         language);
  }
}

}  // namespace

void validate(const TranscribeOptions& options, const Model& model) {
  validate(options);
  const Abilities& can = model.recogniser().abilities();
  validate_languages(options, can);
  if (options.task == Task::translate && !can.why_no_translation.empty())
    fail(kWrongCall, "task: {}; {}", can.why_no_translation, kAdvice);
  for (const int32_t token : options.suppress_tokens) {
    if (token >= can.tokens)
      fail(kWrongCall, "suppress tokens: expected -1 to {}, got {}", can.tokens - 1, token);
  }

  struct Need {
    bool is_asked;
    bool is_met;
    std::string_view what;
  };
  const TranscribeOptions usual;
  for (const auto& [is_asked, is_met, what] : std::initializer_list<Need>{
           {named_languages(options).size() > 1, can.listens, "choose among languages"},
           {!options.initial_prompt.empty(), can.prompt_tokens > 0, "take a prompt"},
           {!options.hotwords.empty(), can.prompt_tokens + can.hotword_tokens > 0, "take hotwords"},
           {!options.prefix.empty(), can.prefix_tokens > 0, "take a prefix"},
           {options.beam_size > 1 || options.patience != usual.patience || options.length_penalty,
            can.searches, "search with beams"},
           {options.best_of > 1 || (options.temperatures != usual.temperatures &&
                                    std::ranges::max(options.temperatures) > 0),
            can.searches, "sample at a temperature"},
           {options.repetition_penalty != 1 || options.no_repeat_ngram_size > 0 ||
                options.suppress_tokens != usual.suppress_tokens,
            can.searches, "suppress or penalise tokens"},
           {mode_of(options) == Mode::sequential, can.reads_sequentially, "run in sequential mode"},
           {options.fold_padding.value_or(false), can.longest_folded > 0, "fold padding"},
           {options.thin_encoder.value_or(false), can.thins, "thin its encoder"}}) {
    if (is_asked && !is_met) fail(kWrongCall, "this model cannot {}; {}", what, kAdvice);
  }
}

DecodeSettings::DecodeSettings(TranscribeOptions asked, const Abilities& abilities)
    : options(std::move(asked)),
      batched(mode_of(options) != Mode::sequential),
      is_live(mode_of(options) == Mode::live),
      keeps_words(options.word_timestamps || options.script),
      languages(named_languages(options)),
      listens(abilities.listens) {
  if (const TranscribeOptions usual; abilities.keeps_pace) {
    if (options.max_window_tokens == usual.max_window_tokens) options.max_window_tokens = INT_MAX;
    if (options.compression_ratio_threshold == usual.compression_ratio_threshold)
      options.compression_ratio_threshold.reset();
  }
  const Shortcuts unasked = options.shortcuts ? abilities.harmless_shortcuts : Shortcuts{};
  shortcuts = {options.fold_padding.value_or(unasked.fold_padding),
               // Thinned, a model often stops early in audio that is cut off inside a word.
               options.thin_encoder.value_or(unasked.thin_encoder && !is_live)};
  options.word_timestamps |= options.speakers.diarize || options.script;
  if (!abilities.searches) options.temperatures = {0};
  if (options.languages.empty() && abilities.default_language)
    languages = {*abilities.default_language};
  if (languages.empty()) languages = abilities.languages;
}

LanguageChoice DecodeSettings::presumed_language() const {
  if (languages.size() > 1 && !listens) return {kUnknownLanguage, 0};
  return {languages[0], 1.0 / static_cast<double>(languages.size())};
}

}  // namespace melisma
