#include "transcribe_flags.h"

#include <algorithm>

#include "core/fail.h"

namespace melisma::cli {
namespace {

using Text = const std::string&;

constexpr const char* kIncrementFlag = "--temperature-increment-on-fallback";
constexpr double kLeastTemperatureStep = 0.01;

/// From the one temperature that was given, or from 0, up to 1. A step of 0 is none.
void step_temperatures(double step, bool was_given, std::vector<double>& temperatures) {
  if (was_given && temperatures.size() != 1) {
    fail(ErrorKind::invalid_argument, "{}: give one --temperature", kIncrementFlag);
  }
  const double first = was_given ? temperatures[0] : 0;
  temperatures = {first};
  for (int count = 1; step > 0 && first + count * step < 1 + 1e-6; ++count) {
    temperatures.push_back(first + count * step);
  }
}

void add_formats(Text text, std::vector<Format>& formats) {
  std::vector<std::string_view> choices(kFormatNames.begin(), kFormatNames.end());
  choices.emplace_back("all");
  for (Text name : text.empty() ? std::vector{text} : split_list(text)) {
    const size_t choice = parse_choice(name, choices);
    for (size_t index = 0; index < kFormatNames.size(); ++index) {
      const auto format = static_cast<Format>(index);
      const bool chosen = index == choice || (name == "all" && format <= Format::json);
      if (chosen && std::ranges::count(formats, format) == 0) formats.push_back(format);
    }
  }
}

void declare_output(Flags& flags, TranscribeRequest& request) {
  flags.section("Output (no files without -o or -f)");
  flags.value("-o,--output-dir DIR", "Where to write [.]", [&](Text text) {
    if (text.empty()) fail(ErrorKind::invalid_argument, "expected a folder, not ''");
    request.output.folder = text;
  });
  flags.value("-f,--output-format FORMAT,...",
              "txt, vtt, srt, tsv, json, all of those, lrc, ass or rttm [all]",
              [&](Text text) { add_formats(text, request.output.formats); });
}

void declare_reports(Flags& flags, TranscribeRequest& request) {
  flags.toggle("--skip-existing", "Pass over inputs whose results are all up to date",
               request.skip_existing);
  flags.toggle("--verbose", "Print segments as they finish [on]", request.show_segments);
  flags.toggle("-q,--quiet", "Print neither segments nor progress", request.quiet);
  flags.toggle("--stats", "Print the time each stage took", request.stats);
}

void warn_if(bool idle, Text flag, Text reason, TranscribeRequest& request) {
  if (idle) request.warnings.push_back(fmt::format("{} has no effect {}", flag, reason));
}

bool writes(const TranscribeRequest& request, Format format) {
  return std::ranges::count(request.output.formats, format) > 0;
}

Layout layout_for(const TranscribeRequest& request) {
  const bool is_reference =
      mode_of(request.options) == Mode::sequential && request.output.script.empty();
  return layout_of(request.writer, is_reference ? Layout::segments : Layout::broadcast);
}

void settle_output(TranscribeRequest& request) {
  OutputChoice& output = request.output;
  if (output.formats.empty() && !output.folder.empty()) add_formats("all", output.formats);
  if (output.folder.empty()) output.folder = ".";
  const WriterOptions& writer = request.writer;
  validate(writer);
  for (const auto& [flag, given] : {std::pair("--layout", writer.layout.has_value()),
                                    {"--highlight-words", writer.highlight_words},
                                    {"--max-line-width", writer.max_line_width > 0},
                                    {"--max-line-count", writer.max_line_count > 0},
                                    {"--max-words-per-line", writer.max_words_per_line > 0},
                                    {"--max-reading-speed", writer.max_reading_speed > 0},
                                    {"--min-cue", writer.min_cue > 0},
                                    {"--max-cue", writer.max_cue > 0}}) {
    warn_if(given && std::ranges::none_of(output.formats, is_subtitles), flag,
            "without --output-format srt, vtt, lrc or ass", request);
  }
  const bool by_segments = layout_for(request) == Layout::segments;
  warn_if(by_segments && writer.max_line_count > 0 && writer.max_line_width == 0,
          "--max-line-count", "without --max-line-width", request);
  warn_if(by_segments && writer.max_words_per_line > 0 && writer.max_line_width > 0 &&
              writer.max_line_count > 0,
          "--max-words-per-line", "with both --max-line-width and --max-line-count", request);
  warn_if(writer.token_logprobs && !writes(request, Format::json), "--token-logprobs",
          "without --output-format json", request);
}

/// Sequential mode times words only if it is asked to.
bool needs_word_timestamps(const TranscribeRequest& request) {
  const WriterOptions& writer = request.writer;
  return mode_of(request.options) == Mode::sequential &&
         std::ranges::any_of(request.output.formats, is_subtitles) &&
         (layout_for(request) != Layout::segments || writer.highlight_words ||
          writer.max_line_width > 0 || writer.max_words_per_line > 0 ||
          writes(request, Format::ass));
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
  warn_if(!request.model.options.speaker_model.empty() && !options.speakers.diarize,
          "--speaker-model", "without --diarize", request);
  const auto fields = [](const VadOptions& vad) {
    return std::tie(vad.threshold, vad.exit_threshold, vad.min_speech, vad.min_silence,
                    vad.padding);
  };
  warn_if(fields(options.vad_options) != fields(usual.vad_options) &&
              !options.vad.value_or(!sequential),
          "a --vad-* flag", "without --vad", request);
  const bool own_marks = options.prepend_punctuations != usual.prepend_punctuations ||
                         options.append_punctuations != usual.append_punctuations;
  warn_if(own_marks && sequential && !options.word_timestamps, "a --*-punctuations flag",
          "without --word-timestamps", request);
}

void settle(TranscribeRequest& request) {
  request.show_segments &= !request.quiet;
  settle_output(request);
  if (writes(request, Format::rttm) && !request.options.speakers.diarize)
    fail(ErrorKind::invalid_argument, "--output-format rttm needs --diarize");
  if (request.skip_existing && request.output.formats.empty())
    fail(ErrorKind::invalid_argument, "--skip-existing needs --output-dir or --output-format");
  request.options.word_timestamps |= needs_word_timestamps(request);
  validate(request.options);
  check_decoding_flags(request);
}

/// All but the operands. False if help was asked for.
bool parse_model_flags(Flags& flags, TranscribeRequest& request) {
  std::optional<double> temperature_step;
  declare_output(flags, request);
  declare_reports(flags, request);
  flags.options(options_of(request.writer));
  request.model.declare(flags);
  flags.options(options_of(request.audio));
  flags.options(options_of(request.options));
  flags.value(fmt::format("{} X", kIncrementFlag), "Step from one --temperature, or 0, up to 1",
              [&](Text text) {
                temperature_step =
                    text == "None" ? 0 : parse_number(text, kLeastTemperatureStep, 100);
              });
  if (!flags.parse()) return false;

  if (temperature_step) {
    step_temperatures(*temperature_step, flags.was_given("--temperature"),
                      request.options.temperatures);
  }
  return true;
}

}  // namespace

std::optional<TranscribeRequest> parse_transcribe_flags(Flags& flags) {
  TranscribeRequest request;
  flags.operands("INPUT", "An audio or video file, a folder of them, or - for standard input",
                 request.inputs);
  if (!parse_model_flags(flags, request)) return {};
  settle(request);
  read_voices(request.options.speakers);
  return request;
}

std::optional<TranscribeRequest> parse_align_flags(Flags& flags) {
  TranscribeRequest request;
  std::vector<std::string>& inputs = request.inputs;
  std::string encoding;
  flags.operands("AUDIO TEXT", "A recording, and its text: plain, SRT, WebVTT or LRC. One may be -",
                 inputs);
  flags.text("--encoding NAME", "That of TEXT, such as windows-1250 [detected]", encoding);
  if (!parse_model_flags(flags, request)) return {};
  if (std::error_code absent; inputs.size() != 2 || inputs[0] == inputs[1] ||
                              std::filesystem::is_directory(inputs[0], absent))
    fail(ErrorKind::invalid_argument, "align takes one recording and then its text");
  request.output.script = inputs[1];
  inputs.pop_back();
  request.options.word_timestamps = true;
  settle(request);
  read_voices(request.options.speakers);
  request.options.script = std::make_shared<Script>(read_script(
      request.output.script, encoding, [&](Text line) { request.warnings.push_back(line); }));
  return request;
}

std::optional<TranscribeRequest> parse_format_flags(Flags& flags) {
  TranscribeRequest request;
  flags.operands("INPUT", "The json of melisma or openai/whisper, or - for standard input",
                 request.inputs);
  declare_output(flags, request);
  flags.options(options_of(request.writer));
  if (!flags.parse()) return {};
  settle_output(request);
  return request;
}

std::optional<LiveRequest> parse_live_flags(Flags& flags) {
  LiveRequest request;
  request.options.mode = Mode::live;
  flags.operands("INPUT", "A pipe or a file, or - for standard input [the microphone]",
                 request.inputs, false);
  flags.section("Input");
  flags.text("--input-device NAME", "A microphone [the default one]", request.input_device);
  flags.toggle("--list-input-devices", "List their names, and stop", request.lists_devices);
  flags.value("--raw RATE", "INPUT is bare 16-bit mono samples, so many a second", [&](Text text) {
    request.raw_rate = static_cast<int>(parse_number(text, 1000, 384'000));
  });
  declare_output(flags, request);
  flags.toggle("--jsonl", "Print a JSON object for each partial and final text",
               request.json_lines);
  flags.toggle("-q,--quiet", "Print no captions, but for --jsonl", request.quiet);
  flags.options(options_of(request.writer));
  request.model.declare(flags, {"speaker_model"});
  flags.options(options_of(request.audio));
  std::vector<Option> rows = options_of(request.options);
  std::erase_if(rows, [](const Option& row) {
    return row.name == "mode" || row.name == "clip_timestamps" || row.name == "prefix" ||
           row.topic == "Speakers" || row.help.find("sequential mode") != std::string_view::npos;
  });
  flags.options(rows);
  if (!flags.parse()) return {};

  const bool reads_container = !request.inputs.empty() && !request.raw_rate;
  for (const auto& [is_wrong, cause] :
       {std::pair(request.inputs.size() > 1, "live takes one input at most"),
        {request.raw_rate && request.inputs.empty(), "--raw needs an input, such as -"},
        {!request.input_device.empty() && !request.inputs.empty(),
         "give --input-device or an input, not both"},
        {!reads_container && (flags.was_given("--audio-track") || flags.was_given("--channels")),
         "--audio-track and --channels need an input that has a header"}}) {
    if (is_wrong) fail(ErrorKind::invalid_argument, "{}", cause);
  }
  settle(request);
  return request;
}

}  // namespace melisma::cli
