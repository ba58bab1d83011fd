// Options are set by name, so that a new one changes no type or function of the C API.
#include <algorithm>
#include <cmath>
#include <concepts>
#include <limits>
#include <span>
#include <sstream>
#include <variant>

#include "capi/boundary.h"
#include "capi/handles.h"
#include "text/utf8.h"

namespace melisma::capi {
namespace {

constexpr ErrorKind kWrongCall = ErrorKind::invalid_argument;

using Numbers = std::span<const double>;
template <class Type>
using Choices = std::initializer_list<std::pair<std::string_view, Type>>;

template <class Type>
Type choose(std::string_view name, std::string_view text, Choices<Type> choices) {
  std::string expected;
  for (const auto& [word, value] : choices) {
    if (word == text) return value;
    expected.append(word).append(", ");
  }
  fail(kWrongCall, "{}: expected one of {}got '{}'", name, expected, text);
}

/// One call of a setter. `into` converts its value to the type of an option, or throws.
struct Setting {
  std::string_view name;
  std::variant<std::string_view, Numbers> value;

  std::string_view text() const {
    if (const auto* text = std::get_if<std::string_view>(&value)) return *text;
    fail(kWrongCall, "{}: expected text, got a number", name);
  }

  Numbers numbers() const {
    if (const auto* numbers = std::get_if<Numbers>(&value)) return *numbers;
    fail(kWrongCall, "{}: expected a number, got the text '{}'", name, text());
  }

  void into(double& option) const {
    if (numbers().size() != 1) {
      fail(kWrongCall, "{}: expected one number, got {}", name, numbers().size());
    }
    option = numbers()[0];
  }

  template <std::integral Integer>
  void into(Integer& option) const {
    constexpr int64_t kLeast = std::numeric_limits<Integer>::min();
    constexpr int64_t kMost = std::numeric_limits<Integer>::max();
    double number = 0;
    into(number);
    if (!(number >= kLeast && number <= kMost && number == std::trunc(number))) {
      fail(kWrongCall, "{}: expected a whole number from {} to {}, got {}", name, kLeast, kMost,
           number);
    }
    option = static_cast<Integer>(number);
  }

  template <class Number>
  void into(std::optional<Number>& option) const {
    if (!numbers().empty()) into(option.emplace());
  }

  template <class Number>
  void into(std::vector<Number>& option) const {
    for (const double& number : numbers()) {
      Setting{name, Numbers(&number, 1)}.into(option.emplace_back());
    }
  }

  void into(std::vector<Clip>& clips) const {
    const Numbers times = numbers();
    for (size_t start = 0; start < times.size(); start += 2) {
      Clip& clip = clips.emplace_back(Clip{times[start]});
      if (start + 1 < times.size()) clip.end = times[start + 1];
    }
  }

  void into(std::string& option) const { option = text(); }

  void into(std::vector<std::string>& languages) const {
    std::istringstream list(std::string(text() == "auto" ? "" : text()));
    for (std::string item; std::getline(list, item, ',');) languages.emplace_back(strip(item));
  }

  void into(TrackChoice& track) const {
    if (std::holds_alternative<std::string_view>(value)) return into(track.text);
    uint16_t number = 0;
    into(number);
    track.text = std::to_string(number);
  }

  void into(Channels& channels) const {
    using enum Channels;
    channels =
        choose<Channels>(name, text(), {{"auto", automatic}, {"mix", mix}, {"split", split}});
  }

  void into(Task& task) const {
    task = choose<Task>(name, text(),
                        {{"transcribe", Task::transcribe}, {"translate", Task::translate}});
  }

  void into(std::optional<Mode>& mode) const {
    mode = choose<std::optional<Mode>>(
        name, text(), {{"auto", {}}, {"batched", Mode::batched}, {"sequential", Mode::sequential}});
  }

  void into(std::optional<ops::Precision>& precision) const {
    using enum ops::Precision;
    precision = choose<std::optional<ops::Precision>>(
        name, text(), {{"auto", {}}, {"f32", f32}, {"f16", f16}, {"int8", int8}});
  }
};

/// Calls visit(name, option) for each option. The names follow the command line's.
template <class Visit>
void for_each_option(melisma_options& options, const Visit& visit) {
  visit("device", options.device);
  visit("precision", options.precision);
  visit("threads", options.threads);
  visit("batch_size", options.batch_size);
  visit("model_dir", options.model_dir);
  visit("offline", options.offline);

  visit("audio_track", options.audio_track);
  visit("channels", options.channels);

  TranscribeOptions& transcribe = options.transcribe;
  visit("mode", transcribe.mode);
  visit("task", transcribe.task);
  visit("language", transcribe.languages);
  visit("clip_timestamps", transcribe.clips);
  visit("initial_prompt", transcribe.initial_prompt);
  visit("carry_initial_prompt", transcribe.carry_initial_prompt);
  visit("hotwords", transcribe.hotwords);
  visit("prefix", transcribe.prefix);
  visit("condition_on_previous_text", transcribe.condition_on_previous_text);
  visit("temperature", transcribe.temperatures);
  visit("beam_size", transcribe.beam_size);
  visit("patience", transcribe.patience);
  visit("best_of", transcribe.best_of);
  visit("length_penalty", transcribe.length_penalty);
  visit("seed", transcribe.seed);
  visit("max_window_tokens", transcribe.max_window_tokens);
  visit("repetition_penalty", transcribe.repetition_penalty);
  visit("no_repeat_ngram_size", transcribe.no_repeat_ngram_size);
  visit("compression_ratio_threshold", transcribe.compression_ratio_threshold);
  visit("logprob_threshold", transcribe.logprob_threshold);
  visit("no_speech_threshold", transcribe.no_speech_threshold);
  visit("suppress_tokens", transcribe.suppress_tokens);
  visit("suppress_blank", transcribe.suppress_blank);
  visit("without_timestamps", transcribe.without_timestamps);
  visit("max_initial_timestamp", transcribe.max_initial_timestamp);
  visit("word_timestamps", transcribe.word_timestamps);
  visit("prepend_punctuations", transcribe.prepend_punctuations);
  visit("append_punctuations", transcribe.append_punctuations);
  visit("hallucination_silence_threshold", transcribe.hallucination_silence_threshold);
  visit("vad", transcribe.vad);
  visit("vad_threshold", transcribe.vad_options.threshold);
  visit("vad_exit_threshold", transcribe.vad_options.exit_threshold);
  visit("vad_min_speech", transcribe.vad_options.min_speech);
  visit("vad_min_silence", transcribe.vad_options.min_silence);
  visit("vad_padding", transcribe.vad_options.padding);
  visit("fold_padding", transcribe.fold_padding);

  visit("max_line_width", options.writer.max_line_width);
  visit("max_line_count", options.writer.max_line_count);
  visit("max_words_per_line", options.writer.max_words_per_line);
  visit("highlight_words", options.writer.highlight_words);
  visit("token_logprobs", options.writer.token_logprobs);
}

void set(melisma_options* options, const char* wanted, const decltype(Setting::value)& value) {
  const Setting setting = {required(wanted, "name"), value};
  bool found = false;
  for_each_option(*required(options, "options"),
                  [&]<class Option>(std::string_view name, Option& option) {
                    if (name != setting.name) return;
                    Option converted = {};
                    setting.into(converted);
                    std::swap(option, converted);
                    found = true;
                  });
  if (!found) fail(kWrongCall, "there is no option called '{}'", setting.name);
}

}  // namespace

const melisma_options& or_defaults(const melisma_options* options) {
  static const melisma_options kDefaults;
  return options != nullptr ? *options : kDefaults;
}

Format format_named(std::string_view name) {
  using enum Format;
  return choose<Format>("format", name,
                        {{"txt", txt}, {"vtt", vtt}, {"srt", srt}, {"tsv", tsv}, {"json", json}});
}

}  // namespace melisma::capi

using namespace melisma::capi;

melisma_cancel* melisma_cancel_create() { return new (std::nothrow) melisma_cancel; }
void melisma_cancel_request(melisma_cancel* cancel) { cancel->requested = true; }
void melisma_cancel_free(melisma_cancel* cancel) { delete cancel; }

melisma_options* melisma_options_create() {
  melisma_options* options = nullptr;
  produce(&options, nullptr, [] { return new melisma_options; });
  return options;
}

void melisma_options_free(melisma_options* options) { delete options; }

melisma_status melisma_options_set_text(melisma_options* options, const char* name,
                                        const char* value, char** message) {
  return guarded(message, [&] { set(options, name, std::string_view(required(value, "value"))); });
}

melisma_status melisma_options_set_number(melisma_options* options, const char* name, double value,
                                          char** message) {
  return melisma_options_set_numbers(options, name, &value, 1, message);
}

melisma_status melisma_options_set_numbers(melisma_options* options, const char* name,
                                           const double* values, size_t count, char** message) {
  return guarded(message, [&] { set(options, name, required_array(values, count, "values")); });
}

void melisma_options_set_cancel(melisma_options* options, const melisma_cancel* cancel) {
  options->cancel = cancel != nullptr ? &cancel->requested : nullptr;
}

void melisma_options_on_segment(melisma_options* options,
                                void (*callback)(const melisma_segment*, void*), void* context) {
  options->on_segment = {callback, context};
}

void melisma_options_on_progress(melisma_options* options, void (*callback)(double, void*),
                                 void* context) {
  options->on_progress = {callback, context};
}

void melisma_options_on_warning(melisma_options* options, void (*callback)(const char*, void*),
                                void* context) {
  options->on_warning = {callback, context};
}
