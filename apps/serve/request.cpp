#include "request.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>

#include "../flags.h"
#include "api_error.h"
#include "melisma/options.h"
#include "melisma/text.h"

namespace melisma::serve {
namespace {

using cli::parse_choice;
using cli::parse_number;
using Text = const std::string&;

constexpr size_t kMaxFilenameBytes = 255;
constexpr std::array<std::string_view, 5> kTranslationFields = {
    "model", "prompt", "response_format", "temperature", "stream"};

[[noreturn]] void reject(Text field, Text cause) { throw wrong_field(field, cause); }

/// Python's own spelling arrives from forms built by hand.
bool is_true(Text text) { return parse_choice(text, {"false", "true", "False", "True"}) % 2 == 1; }

/// A JSON object as the fields `name[key]` that a form would spell it with; a null is left out.
/// Nothing if it is no JSON object, or holds a list or another object.
std::optional<std::vector<FormField>> fields_of_object(const std::string& name,
                                                       const std::string& json) {
  const auto object = nlohmann::json::parse(json, nullptr, /*allow_exceptions=*/false);
  if (!object.is_object()) return {};
  std::vector<FormField> fields;
  for (const auto& [key, value] : object.items()) {
    if (value.is_structured()) return {};
    if (value.is_null()) continue;
    fields.push_back({(name + '[').append(key) + ']',
                      value.is_string() ? value.get<std::string>() : value.dump()});
  }
  return fields;
}

class RequestReader {
 public:
  RequestReader(Form form, Task task, const Model& model) : form_(std::move(form)), model_(model) {
    request_.options.task = task;
    blame_if_invalid("model");  // So far the options hold only the task.
    read_file();
    read_layout();
    if (task == Task::translate) {
      form_.reference_sizes.clear();
      std::erase_if(form_.fields, [](const FormField& field) {
        return std::ranges::count(kTranslationFields, field.name) == 0;
      });
    }
  }

  TranscriptRequest read() {
    read_speech();
    read_chunking();
    read_format();
    read_speakers();
    return std::move(request_);
  }

 private:
  /// Calls `use` with each value of a field, and says whether there was one. An empty one is none.
  bool each(Text field, const std::function<void(Text)>& use) {
    bool found = false;
    for (const auto& [name, text] : form_.fields) {
      if (name != field || text.empty()) continue;
      if (replace_invalid_utf8(text) != text) reject(field, "is not UTF-8");
      try {
        use(text);
      } catch (const Error& error) {
        reject(field, error.what());
      }
      found = true;
    }
    if (found) blame_if_invalid(field);
    return found;
  }

  /// The engine's message names its own option.
  void blame_if_invalid(Text field) const {
    try {
      validate(request_.options, model_);
      validate(request_.layout);
    } catch (const Error& error) {
      throw ApiError(400, error.what(), field);
    }
  }

  /// For a field that holds a number of the options table, in units of which `scale` make one.
  void read_number(Text field, std::string_view option, double scale) {
    const std::vector<Option> rows = options_of(request_.options);
    const Option& row = *find_option(rows, option);
    each(field, [&](Text text) {
      row.set(parse_number(text, row.limits.least * scale, row.limits.most * scale) / scale);
    });
  }

  /// Every option of reading audio is a field of the same name.
  void read_file() {
    if (!form_.filename) reject("file", "is required");
    const bool is_named = !form_.filename->empty() && form_.filename->size() <= kMaxFilenameBytes;
    request_.filename = is_named ? *form_.filename : "file";
    for (const Option& row : options_of(request_.audio_options)) {
      each(std::string(row.name), [&](Text text) { cli::parse_option(text, row); });
    }
  }

  /// So is every option of subtitles.
  void read_layout() {
    for (const Option& row : options_of(request_.layout)) {
      if (row.name == "token_logprobs") continue;
      each(std::string(row.name), [&](Text text) {
        if (row.type != Option::Type::boolean) return cli::parse_option(text, row);
        row.set(is_true(text) ? 1.0 : 0.0);
      });
    }
  }

  void read_speech() {
    TranscribeOptions& options = request_.options;
    const bool is_fixed = each("language", [&](Text code) { options.languages = {code}; });
    each("languages", [&](Text code) {
      if (is_fixed) reject("languages", "cannot be given with language");
      options.languages.push_back(code);
    });
    each("prompt", [&](Text prompt) { add_prompt(prompt, model_, options); });
    each("keywords", [&](Text words) { add_hotwords(words, options); });
    // Clients send one whatever the model, so it is not refused.
    each("temperature", [&](Text text) {
      // 0 keeps the default, which falls back to higher ones.
      const double temperature = parse_number(text, 0, 1);
      if (temperature > 0 && model_.takes_temperature()) options.temperatures = {temperature};
    });
  }

  void read_chunking() {
    std::vector<FormField> members;
    each("chunking_strategy", [&](Text text) {
      if (text == "auto" || text == R"("auto")") return;
      auto parsed = fields_of_object("chunking_strategy", text);
      if (!parsed) reject("chunking_strategy", "expected auto, or a JSON object of plain values");
      members = std::move(*parsed);
    });
    form_.fields.insert(form_.fields.end(), members.begin(), members.end());
    each("chunking_strategy[type]", [](Text text) { parse_choice(text, {"server_vad"}); });
    read_number("chunking_strategy[threshold]", "vad_threshold", 1);
    read_number("chunking_strategy[prefix_padding_ms]", "vad_padding", 1000);
    read_number("chunking_strategy[silence_duration_ms]", "vad_min_silence", 1000);
  }

  void read_format() {
    using enum ResponseFormat;
    each("response_format", [&](Text text) {
      request_.format = static_cast<ResponseFormat>(parse_choice(
          text, {"json", "verbose_json", "text", "srt", "vtt", "diarized_json", "lrc", "ass"}));
    });
    bool wants_segments = false;
    const bool has_granularity = each("timestamp_granularities", [&](Text text) {
      const bool is_word = parse_choice(text, {"segment", "word"}) == 1;
      (is_word ? request_.options.word_timestamps : wants_segments) = true;
    });
    request_.wants_segments = wants_segments || !has_granularity;
    request_.wants_logprobs = each("include", [](Text text) { parse_choice(text, {"logprobs"}); });
    each("stream", [&](Text text) { request_.stream = is_true(text); });

    // `segment` is the default, which Vercel's AI SDK spells out whatever the format.
    if (request_.options.word_timestamps && request_.format != verbose_json) {
      reject("timestamp_granularities", "word needs response_format verbose_json");
    }
    if (request_.wants_logprobs && request_.format != json) {
      reject("include", "needs response_format json");
    }
    if (request_.stream && request_.options.task == Task::translate) {
      reject("stream", "translations are not streamed");
    }
    if (request_.stream && request_.subtitles()) {
      reject("stream", "needs response_format json, verbose_json, diarized_json or text");
    }
  }

  void read_speakers() {
    constexpr size_t kMostKnown = 4;
    SpeakerOptions& speakers = request_.options.speakers;
    each("diarize", [&](Text text) { speakers.diarize = is_true(text); });
    speakers.diarize |= request_.format == ResponseFormat::diarized_json;
    const std::vector<Option> rows = options_of(request_.options);
    for (const char* name : {"speakers", "min_speakers", "max_speakers"})
      each(name, [&](Text text) { cli::parse_option(text, *find_option(rows, name)); });
    each("known_speaker_names", [&](Text name) {
      if (!speakers.diarize) reject("known_speaker_names", "needs response_format diarized_json");
      if (speakers.voices.size() == kMostKnown) reject("known_speaker_names", "expected at most 4");
      speakers.voices.push_back({name});
    });
    if (form_.reference_sizes.size() != speakers.voices.size())
      reject(kReferencesField, "expected one for each of known_speaker_names");
  }

  Form form_;
  const Model& model_;
  TranscriptRequest request_;
};

}  // namespace

TranscriptRequest read_request(Form form, Task task, const Model& model) {
  return RequestReader(std::move(form), task, model).read();
}

void add_hotwords(const std::string& words, TranscribeOptions& options) {
  if (!words.empty()) options.hotwords += (options.hotwords.empty() ? "" : ", ") + words;
}

void add_prompt(const std::string& prompt, const Model& model, TranscribeOptions& options) {
  if (!model.takes_prompt()) return add_hotwords(prompt, options);
  options.initial_prompt = prompt;
}

}  // namespace melisma::serve
