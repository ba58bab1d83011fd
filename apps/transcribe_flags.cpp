#include "transcribe_flags.h"

#include <algorithm>

#include "core/fail.h"
#include "options/validate.h"

namespace melisma::cli {
namespace {

using Text = const std::string&;

constexpr double kLeastTemperatureStep = 0.01;

std::vector<Clip> parse_clips(Text text) {
  std::vector<double> times;
  parse_value(text, times);
  std::vector<Clip> clips;
  for (size_t index = 0; index < times.size(); index += 2) {
    clips.push_back({times[index]});
    if (index + 1 < times.size()) clips.back().end = times[index + 1];
  }
  return clips;
}

std::vector<double> parse_temperature_steps(Text text, double first) {
  std::optional<double> step;
  parse_value(text, step);
  if (step && *step < kLeastTemperatureStep) {
    fail(ErrorKind::invalid_argument, "expected None, or {} or more, not {}", kLeastTemperatureStep,
         text);
  }
  std::vector<double> temperatures = {first};
  for (int count = 1; step && first >= 0 && first + count * *step < 1 + 1e-6; ++count) {
    temperatures.push_back(first + count * *step);
  }
  return temperatures;
}

void add_formats(Text text, std::vector<Format>& formats) {
  std::vector<std::string> choices(kFormatNames.begin(), kFormatNames.end());
  choices.emplace_back("all");
  for (Text name : text.empty() ? std::vector{text} : split_list(text)) {
    const size_t choice = parse_choice(name, choices);
    for (size_t index = 0; index < kFormatNames.size(); ++index) {
      const auto format = static_cast<Format>(index);
      const bool chosen = index == choice || name == "all";
      if (chosen && std::ranges::count(formats, format) == 0) formats.push_back(format);
    }
  }
}

void declare_engine(Flags& flags, TranscribeRequest& request) {
  flags.section("Engine");
  request.model.declare(flags);
  request.device.declare(flags);
  flags.value("--mode MODE", "batched, or sequential as openai/whisper [batched]", [&](Text text) {
    const bool batched = parse_choice(text, {"batched", "sequential"}) == 0;
    request.options.mode = batched ? Mode::batched : Mode::sequential;
  });
  flags.value("--batch-size N", "Most windows decoded together; 0 suits the model [0]",
              [&](Text text) {
                request.batch_size = parse_count(text, 0);
                if (request.batch_size <= Transcriber::kMaxBatchSize) return;
                fail(ErrorKind::invalid_argument, "expected at most {}, not {}",
                     Transcriber::kMaxBatchSize, text);
              });
  flags.value(
      "--fold-padding WHEN", "Encode short windows faster: auto, on or off [auto]", [&](Text text) {
        parse_choice(text, {"auto", "on", "off"});
        request.options.fold_padding = text == "auto" ? std::nullopt : std::optional(text == "on");
      });
}

void declare_audio(Flags& flags, AudioOptions& audio) {
  flags.section("Audio");
  flags.value_into("--audio-track TRACK", "A number from 0, a language, or all [the default one]",
                   audio.track);
  flags.value_into("--channels HOW", "mix, split, or auto: split if their speech differs [auto]",
                   audio.channels);
}

void declare_speech(Flags& flags, TranscribeOptions& options) {
  flags.section("Speech");
  flags.value("--language NAME,...", "A code, tag or name, or several to choose from [auto]",
              [&](Text text) { parse_value(text == "None" ? "" : text, options.languages); });
  flags.value("--task TASK", "transcribe, or translate into English [transcribe]", [&](Text text) {
    const bool transcribe = parse_choice(text, {"transcribe", "translate"}) == 0;
    options.task = transcribe ? Task::transcribe : Task::translate;
  });
  flags.value("--clip-timestamps START,END,...", "Only these stretches, in seconds",
              [&](Text text) { options.clips = parse_clips(text); });
  flags.value_into("--initial-prompt TEXT", "Text taken to come before the audio",
                   options.initial_prompt);
  flags.toggle("--carry-initial-prompt", "Give it to every window, as batched mode always does",
               options.carry_initial_prompt);
  flags.value_into("--hotwords TEXT", "Names and terms given to every window", options.hotwords);
  flags.value_into("--prefix TEXT", "Text taken to begin the audio", options.prefix);
  flags.toggle("--condition-on-previous-text", "Prompt with the text so far [on if sequential]",
               options.condition_on_previous_text);
}

void declare_voice_detection(Flags& flags, TranscribeOptions& options) {
  VadOptions& vad = options.vad_options;
  flags.section("Voice detection");
  flags.toggle("--vad", "Decode only where a voice is heard [on if batched]", options.vad);
  flags.value_into("--vad-threshold P", "Probability at which speech starts [0.5]", vad.threshold);
  flags.value_into("--vad-min-speech SECONDS", "Shorter speech is dropped [0.1]", vad.min_speech);
  flags.value_into("--vad-min-silence SECONDS", "Shorter silence does not end speech [0.1]",
                   vad.min_silence);
  flags.value_into("--vad-padding SECONDS", "Kept on each side of speech [0.4]", vad.padding);
}

void declare_search(Flags& flags, TranscribeOptions& options) {
  flags.section("Search");
  flags.value("--beam-size N", "Beams at temperature 0 [1]",
              [&](Text text) { options.beam_size = parse_count(text, 1); });
  flags.value("--patience X", "Finished beams to wait for, per beam [1]",
              [&](Text text) { parse_value(text == "None" ? "1" : text, options.patience); });
  flags.value_into("--length-penalty X", "From 0 to 1; None divides scores by length [None]",
                   options.length_penalty);
  flags.value("--best-of N", "Samples at temperatures above 0 [1]",
              [&](Text text) { options.best_of = parse_count(text, 1); });
  flags.value_into("--seed N", "Of the sampling [0]", options.seed);
  flags.value_into("--repetition-penalty X", "Above 1, used tokens are less likely [1]",
                   options.repetition_penalty);
  flags.value_into("--no-repeat-ngram-size N", "No N tokens come twice in a window [0: off]",
                   options.no_repeat_ngram_size);
  flags.value_into("--suppress-tokens ID,...", "Never chosen; -1 is the non-speech symbols [-1]",
                   options.suppress_tokens);
  flags.toggle("--suppress-blank", "A window cannot start with a blank [on]",
               options.suppress_blank);
  flags.toggle("--without-timestamps", "Decode no timestamp tokens, as batched mode never does",
               options.without_timestamps);
  flags.value_into("--max-initial-timestamp SECONDS", "Latest first timestamp; 0 is no limit [1]",
                   options.max_initial_timestamp);
  flags.value_into("--max-window-tokens N", "Most tokens from one window [224]",
                   options.max_window_tokens);
}

// `chosen` is what --temperature gave, which is read before the increment.
void declare_fallback(Flags& flags, TranscribeOptions& options, std::vector<double>& chosen) {
  flags.section("Fallback");
  flags.value("--temperature T,...", "Tried in turn until one passes [0,0.2,0.4,0.6,0.8,1]",
              [&](Text text) {
                parse_value(text, chosen);
                options.temperatures = chosen;
              });
  flags.value("--temperature-increment-on-fallback X", "Step from one --temperature up to 1",
              [&](Text text) {
                if (chosen.size() != 1) fail(ErrorKind::invalid_argument, "give one --temperature");
                options.temperatures = parse_temperature_steps(text, chosen[0]);
              });
  flags.value_into("--compression-ratio-threshold X", "Text that compresses more fails [2.4]",
                   options.compression_ratio_threshold);
  flags.value_into("--logprob-threshold X", "A lower mean log-probability fails [-1]",
                   options.logprob_threshold);
  flags.value_into("--no-speech-threshold P", "Above this, such a failure is silence [0.6]",
                   options.no_speech_threshold);
}

void declare_words(Flags& flags, TranscribeOptions& options, WriterOptions& writer) {
  flags.section("Words and subtitles");
  flags.toggle("--word-timestamps", "Time every word", options.word_timestamps);
  flags.value_into("--prepend-punctuations TEXT", "Marks that join the next word",
                   options.prepend_punctuations);
  flags.value_into("--append-punctuations TEXT", "Marks that join the previous word",
                   options.append_punctuations);
  flags.value_into("--hallucination-silence-threshold S",
                   "Skip unlikely text between silences of S seconds",
                   options.hallucination_silence_threshold);
  flags.toggle("--highlight-words", "Underline each word as it is spoken", writer.highlight_words);
  flags.value("--max-line-width N", "Characters in a line of a subtitle",
              [&](Text text) { writer.max_line_width = parse_count(text, 0); });
  flags.value("--max-line-count N", "Lines in a subtitle; needs --max-line-width",
              [&](Text text) { writer.max_line_count = parse_count(text, 0); });
  flags.value("--max-words-per-line N", "Words in a subtitle",
              [&](Text text) { writer.max_words_per_line = parse_count(text, 0); });
}

void declare_output(Flags& flags, TranscribeRequest& request) {
  flags.section("Output (no files without -o or -f)");
  flags.value("-o,--output-dir DIR", "Where to write [.]", [&](Text text) {
    if (text.empty()) fail(ErrorKind::invalid_argument, "expected a folder, not ''");
    request.output.folder = text;
  });
  flags.value("-f,--output-format FORMAT,...", "txt, vtt, srt, tsv, json or all [all]",
              [&](Text text) { add_formats(text, request.output.formats); });
  flags.toggle("--token-logprobs", "Add each token's log-probability to json",
               request.writer.token_logprobs);
  flags.toggle("--skip-existing", "Pass over inputs whose results are all up to date",
               request.skip_existing);
  flags.toggle("--verbose", "Print segments as they finish [on]", request.show_segments);
  flags.toggle("-q,--quiet", "Print neither segments nor progress", request.quiet);
  flags.toggle("--stats", "Print the time each stage took", request.stats);
}

void warn_if(bool idle, Text flag, Text reason, TranscribeRequest& request) {
  if (idle) request.warnings.push_back(fmt::format("{} has no effect {}", flag, reason));
}

void check_output_flags(TranscribeRequest& request) {
  const auto writes = [&](Format format) {
    return std::ranges::count(request.output.formats, format) > 0;
  };
  const WriterOptions& writer = request.writer;
  for (const auto& [flag, given] : {std::pair("--highlight-words", writer.highlight_words),
                                    {"--max-line-width", writer.max_line_width > 0},
                                    {"--max-line-count", writer.max_line_count > 0},
                                    {"--max-words-per-line", writer.max_words_per_line > 0}}) {
    if (given && !request.options.word_timestamps) {
      fail(ErrorKind::invalid_argument, "{} needs --word-timestamps", flag);
    }
    warn_if(given && !writes(Format::srt) && !writes(Format::vtt), flag,
            "without --output-format srt or vtt", request);
  }
  warn_if(writer.max_line_count > 0 && writer.max_line_width == 0, "--max-line-count",
          "without --max-line-width", request);
  warn_if(writer.max_words_per_line > 0 && writer.max_line_width > 0 && writer.max_line_count > 0,
          "--max-words-per-line", "with both --max-line-width and --max-line-count", request);
  warn_if(writer.token_logprobs && !writes(Format::json), "--token-logprobs",
          "without --output-format json", request);
  if (request.skip_existing && request.output.formats.empty()) {
    fail(ErrorKind::invalid_argument, "--skip-existing needs --output-dir or --output-format");
  }
}

// Warnings and not wrong calls, since the `whisper` command takes most of these combinations.
void check_decoding_flags(TranscribeRequest& request) {
  const TranscribeOptions& options = request.options;
  const TranscribeOptions usual;
  const bool sequential = mode_of(options) == Mode::sequential;
  const auto [coldest, hottest] = std::ranges::minmax(options.temperatures);
  warn_if(options.beam_size > 1 && coldest > 0, "--beam-size", "above temperature 0", request);
  warn_if(options.best_of > 1 && hottest == 0, "--best-of", "at temperature 0", request);
  warn_if(options.patience != usual.patience && options.beam_size == 1, "--patience",
          "without --beam-size", request);
  warn_if(options.length_penalty && options.beam_size == 1 && options.best_of == 1,
          "--length-penalty", "without --beam-size or --best-of", request);
  warn_if(options.carry_initial_prompt && options.initial_prompt.empty(), "--carry-initial-prompt",
          "without --initial-prompt", request);
  const auto fields = [](const VadOptions& vad) {
    return std::array{vad.threshold, vad.min_speech, vad.min_silence, vad.padding};
  };
  warn_if(fields(options.vad_options) != fields(usual.vad_options) &&
              !options.vad.value_or(!sequential),
          "a --vad-* flag", "without --vad", request);
  const bool own_marks = options.prepend_punctuations != usual.prepend_punctuations ||
                         options.append_punctuations != usual.append_punctuations;
  warn_if(own_marks && sequential && !options.word_timestamps, "a --*-punctuations flag",
          "without --word-timestamps", request);
}

}  // namespace

std::optional<TranscribeRequest> parse_transcribe_flags(Flags& flags) {
  TranscribeRequest request;
  std::vector<double> chosen_temperatures = {0.0};
  flags.operands("INPUT", "An audio or video file, a folder of them, or - for standard input",
                 request.inputs);
  declare_output(flags, request);
  declare_engine(flags, request);
  declare_audio(flags, request.audio);
  declare_speech(flags, request.options);
  declare_words(flags, request.options, request.writer);
  declare_voice_detection(flags, request.options);
  declare_search(flags, request.options);
  declare_fallback(flags, request.options, chosen_temperatures);
  if (!flags.parse()) return {};

  OutputChoice& output = request.output;
  if (output.formats.empty() && !output.folder.empty()) add_formats("all", output.formats);
  if (output.folder.empty()) output.folder = ".";
  request.show_segments &= !request.quiet;
  check_output_flags(request);
  validate(request.options);
  check_decoding_flags(request);
  return request;
}

}  // namespace melisma::cli
