#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "conversions.h"

namespace melisma::python {
namespace {

/// Takes options out of a dict by name, so that what is left over is unknown.
class Reader {
 public:
  explicit Reader(const nb::dict& given) { rest_.update(given); }

  /// Leaves `value` alone, and returns false, if the option is absent.
  template <class T>
  bool read(const char* name, T& value, const char* expected) {
    if (!rest_.contains(name)) return false;
    const nb::object given = rest_.attr("pop")(name);
    if (nb::try_cast(given, value)) return true;
    reject(fmt::format("{}: expected {}, got {:.80}", name, expected, nb::repr(given).c_str()));
  }

  void read(const char* name, bool& value) { read(name, value, "True or False"); }
  void read(const char* name, int& value) { read(name, value, "a 32-bit whole number"); }
  void read(const char* name, double& value) { read(name, value, "a number"); }
  void read(const char* name, std::optional<bool>& value) {
    read(name, value, "True, False or None");
  }
  void read(const char* name, std::optional<double>& value) {
    read(name, value, "a number or None");
  }

  /// None is empty.
  bool read(const char* name, std::string& value) {
    std::optional<std::string> text;
    if (!read(name, text, "text or None")) return false;
    value = text.value_or("");
    return true;
  }

  /// None is empty, and a lone item stands for a list of one.
  template <class T>
  void read_list(const char* name, std::vector<T>& items, const char* expected) {
    if (!rest_.contains(name)) return;
    std::optional<T> item;
    if (nb::try_cast(rest_[name], item)) {
      rest_[name] = item ? nb::make_tuple(*item) : nb::make_tuple();
    }
    read(name, items, expected);
  }

  void finish() const {
    if (rest_.empty()) return;
    reject(fmt::format("unknown option {}: see help(melisma.Options)",
                       nb::repr(rest_.keys()[0]).c_str()));
  }

 private:
  [[noreturn]] static void reject(const std::string& message) {
    throw nb::type_error(message.c_str());
  }

  nb::dict rest_;
};

AudioOptions read_audio(Reader& reader) {
  AudioOptions audio;
  std::optional<std::variant<int, std::string>> track;
  reader.read("audio_track", track, "a number from 0, a language, 'all' or None");
  if (track)
    audio.track = std::visit([](const auto& given) { return fmt::to_string(given); }, *track);
  if (std::string name; reader.read("channels", name)) {
    audio.channels = choose<Channels>("channels", name, {"auto", "mix", "split"});
  }
  return audio;
}

void read_speech(Reader& reader, TranscribeOptions& options) {
  std::string name;
  if (reader.read("mode", name) && !name.empty()) {
    options.mode = choose<Mode>("mode", name, {"batched", "sequential"});
  }
  if (reader.read("task", name)) {
    options.task = choose<Task>("task", name, {"transcribe", "translate"});
  }
  reader.read_list("language", options.languages, "a code, a name, a list of them or None");

  std::vector<double> times;
  reader.read_list("clip_timestamps", times, "a list of seconds: start, end, start, ...");
  for (size_t i = 0; i < times.size(); ++i) {
    if (i % 2 == 0) options.clips.push_back({times[i]});
    if (i % 2 == 1) options.clips.back().end = times[i];
  }

  reader.read("initial_prompt", options.initial_prompt);
  reader.read("carry_initial_prompt", options.carry_initial_prompt);
  std::vector<std::string> hotwords;
  reader.read_list("hotwords", hotwords, "text, a list of texts or None");
  options.hotwords = fmt::to_string(fmt::join(hotwords, ", "));
  reader.read("prefix", options.prefix);
  reader.read("condition_on_previous_text", options.condition_on_previous_text);
  reader.read("fold_padding", options.fold_padding);
}

void read_search(Reader& reader, TranscribeOptions& options) {
  reader.read_list("temperature", options.temperatures, "a number or a list of them");
  reader.read("beam_size", options.beam_size);
  reader.read("patience", options.patience);
  reader.read("best_of", options.best_of);
  reader.read("length_penalty", options.length_penalty);
  reader.read("seed", options.seed, "a whole number from 0 to 2**32 - 1");
  reader.read("max_window_tokens", options.max_window_tokens);
  reader.read("repetition_penalty", options.repetition_penalty);
  reader.read("no_repeat_ngram_size", options.no_repeat_ngram_size);
  reader.read("compression_ratio_threshold", options.compression_ratio_threshold);
  reader.read("logprob_threshold", options.logprob_threshold);
  reader.read("no_speech_threshold", options.no_speech_threshold);
  reader.read_list("suppress_tokens", options.suppress_tokens, "a list of token ids");
  reader.read("suppress_blank", options.suppress_blank);
  reader.read("without_timestamps", options.without_timestamps);
  reader.read("max_initial_timestamp", options.max_initial_timestamp);
}

}  // namespace

Options options_from(const nb::dict& given) {
  Reader reader(given);
  AudioOptions audio = read_audio(reader);
  TranscribeOptions options;
  read_speech(reader, options);
  read_search(reader, options);

  reader.read("word_timestamps", options.word_timestamps);
  reader.read("prepend_punctuations", options.prepend_punctuations);
  reader.read("append_punctuations", options.append_punctuations);
  reader.read("hallucination_silence_threshold", options.hallucination_silence_threshold);

  reader.read("vad", options.vad);
  reader.read("vad_threshold", options.vad_options.threshold);
  reader.read("vad_exit_threshold", options.vad_options.exit_threshold);
  reader.read("vad_min_speech", options.vad_options.min_speech);
  reader.read("vad_min_silence", options.vad_options.min_silence);
  reader.read("vad_padding", options.vad_options.padding);
  reader.finish();
  return {std::move(audio), std::move(options)};
}

}  // namespace melisma::python
