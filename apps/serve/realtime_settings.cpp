#include "realtime_settings.h"

#include <algorithm>

#include "../flags.h"
#include "api_error.h"

namespace melisma::serve {
namespace {

/// Of the prompt and the keywords, each of which is sent back with every `session.updated`.
constexpr size_t kMaxTranscriptionBytes = 64 << 10;

const std::vector<std::string_view> kFormatTypes = {"audio/pcm", "audio/pcmu", "audio/pcma"};
constexpr std::array kEncodings = {PcmFormat::Encoding::s16, PcmFormat::Encoding::mu_law,
                                   PcmFormat::Encoding::a_law};
const std::vector<std::string_view> kDelays = {"minimal", "low", "medium", "high", "xhigh"};
constexpr std::array kLatencies = {0.4, 0.7, 1.0, 2.0, 4.0};
constexpr const char* kLogprobs = "item.input_audio_transcription.logprobs";

/// The position of a member's text among the choices.
std::optional<size_t> choice_of(const Members& object, const char* name,
                                const std::vector<std::string_view>& choices) {
  const std::optional<std::string> text = object.text(name);
  try {
    return text ? std::optional(cli::parse_choice(text->substr(0, 80), choices)) : std::nullopt;
  } catch (const Error& error) {
    throw wrong_field(object.path_of(name), error.what());
  }
}

PcmFormat read_format(const Members& format) {
  const size_t type = choice_of(format, "type", kFormatTypes).value_or(0);
  const double rate = type > 0 ? 8000 : format.number("rate", 8000, 192'000).value_or(24'000);
  return {kEncodings.at(type), static_cast<int>(rate)};
}

void read_transcription(const Members& asked, RealtimeSettings& settings) {
  settings.model_name = asked.text("model").value_or(settings.model_name);
  if (asked.has("languages") || asked.has("language"))
    settings.languages = asked.texts("languages");
  if (const std::string language = asked.text("language").value_or(""); !language.empty())
    settings.languages = {language};
  if (asked.has("prompt")) settings.prompt = asked.text("prompt").value_or("");
  if (asked.has("keywords")) settings.keywords = asked.texts("keywords");
  if (const auto delay = choice_of(asked, "delay", kDelays)) settings.delay = kDelays[*delay];
}

void read_turn_detection(const Members& asked, RealtimeSettings& settings) {
  choice_of(asked, "type", {"server_vad", "semantic_vad"});
  settings.threshold = asked.number("threshold", 0, 1).value_or(settings.threshold);
  settings.prefix_padding_ms =
      asked.number("prefix_padding_ms", 0, 5000).value_or(settings.prefix_padding_ms);
  settings.silence_duration_ms =
      asked.number("silence_duration_ms", 100, 10'000).value_or(settings.silence_duration_ms);
}

}  // namespace

RealtimeSettings RealtimeSettings::updated(const Members& session, const Model& model) const {
  RealtimeSettings settings = *this;
  choice_of(session, "type", {"transcription"});
  if (session.has("include")) {
    const std::vector<std::string> included = session.texts("include");
    settings.wants_logprobs = !included.empty();
    if (std::ranges::count(included, kLogprobs) != std::ssize(included))
      throw wrong_field(session.path_of("include"), std::string("expected only ") + kLogprobs);
  }
  const std::optional<Members> audio = session.object("audio");
  const std::optional<Members> input = audio ? audio->object("input") : std::nullopt;
  if (!input) return settings;
  if (const auto asked = input->object("format")) settings.format = read_format(*asked);
  if (const auto asked = input->object("transcription")) read_transcription(*asked, settings);
  if (input->has("turn_detection")) {
    const std::optional<Members> asked = input->object("turn_detection");
    settings.detects_turns = asked.has_value();
    if (asked) read_turn_detection(*asked, settings);
  }
  if (dump(settings.describe()).size() > kMaxTranscriptionBytes)
    throw wrong_field(input->path_of("transcription"), "is over 64 KiB");
  try {
    validate(settings.options(model), model);
  } catch (const Error& error) {
    throw ApiError(400, error.what(), input->path_of("transcription"));
  }
  return settings;
}

Json RealtimeSettings::describe() const {
  const auto type = std::ranges::find(kEncodings, format.encoding) - kEncodings.begin();
  Json input = {
      {"format", {{"type", kFormatTypes[type]}}},
      {"transcription",
       {{"model", model_name}, {"prompt", prompt}, {"keywords", keywords}, {"delay", delay}}},
      {"noise_reduction", nullptr},
      {"turn_detection", nullptr}};
  if (type == 0) input["format"]["rate"] = format.rate;
  if (languages.size() == 1) input["transcription"]["language"] = languages[0];
  if (languages.size() > 1) input["transcription"]["languages"] = languages;
  if (detects_turns) {
    input["turn_detection"] = {{"type", "server_vad"},
                               {"threshold", threshold},
                               {"prefix_padding_ms", std::lround(prefix_padding_ms)},
                               {"silence_duration_ms", std::lround(silence_duration_ms)}};
  }
  return {{"audio", {{"input", input}}},
          {"include", wants_logprobs ? Json::array({kLogprobs}) : Json()}};
}

TranscribeOptions RealtimeSettings::options(const Model& model) const {
  TranscribeOptions options{.mode = Mode::live, .languages = languages};
  add_prompt(prompt, model, options);
  for (const std::string& keyword : keywords) add_hotwords(keyword, options);
  options.latency = kLatencies.at(std::ranges::find(kDelays, delay) - kDelays.begin());
  if (!detects_turns) return options;
  options.vad_options.threshold = threshold;
  options.vad_options.padding = prefix_padding_ms / 1000;
  options.end_pause = silence_duration_ms / 1000;
  return options;
}

}  // namespace melisma::serve
