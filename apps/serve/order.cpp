#include "order.h"

#include <algorithm>
#include <array>

#include "../flags.h"
#include "api_error.h"
#include "core/fail.h"
#include "json_field.h"
#include "text/utf8.h"

namespace melisma::serve {
namespace {

using cli::parse_choice;
using Text = const std::string&;

constexpr size_t kMaxFilenameBytes = 255;
constexpr std::array<std::string_view, 7> kTranslationFields = {
    "model", "prompt", "response_format", "temperature", "stream", "audio_track", "channels"};

[[noreturn]] void reject(Text field, Text cause) { throw wrong_field(field, cause); }

[[noreturn]] void reject_diarisation(Text field) {
  reject(field, "this server does not tell speakers apart");
}

double parse_number(Text text, double most) {
  double number = 0;
  cli::parse_value(text, number);
  if (number < 0 || number > most) {
    fail(ErrorKind::invalid_argument, "expected 0 to {}, not {}", most, text);
  }
  return number;
}

class OrderReader {
 public:
  OrderReader(Form form, Task task, const Model& model) : form_(std::move(form)), model_(model) {
    for (const FormField& field : form_.fields) {
      if (field.name.starts_with("known_speaker_")) reject_diarisation(field.name);
    }
    order_.options.task = task;
    if (task == Task::translate) {
      std::erase_if(form_.fields, [](const FormField& field) {
        return std::ranges::count(kTranslationFields, field.name) == 0;
      });
    }
  }

  Order read() {
    blame_if_invalid("model");  // So far the options hold only the task.
    read_file();
    each("model", [](Text name) {
      if (name.ends_with("-diarize")) reject_diarisation("model");
    });
    read_speech();
    read_chunking();
    read_format();
    return std::move(order_);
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
      validate(order_.options, model_);
    } catch (const Error& error) {
      throw ApiError(400, error.what(), field);
    }
  }

  void read_file() {
    if (!form_.filename) reject("file", "is required");
    const bool is_named = !form_.filename->empty() && form_.filename->size() <= kMaxFilenameBytes;
    order_.filename = is_named ? *form_.filename : "file";
    AudioOptions& audio = order_.audio_options;
    each("audio_track", [&](Text track) { audio.track = track; });
    each("channels", [&](Text text) { cli::parse_value(text, audio.channels); });
  }

  void read_speech() {
    TranscribeOptions& options = order_.options;
    const bool is_fixed = each("language", [&](Text code) { options.languages = {code}; });
    each("languages", [&](Text code) {
      if (is_fixed) reject("languages", "cannot be given with language");
      options.languages.push_back(code);
    });
    each("prompt", [&](Text prompt) { options.initial_prompt = prompt; });
    each("keywords", [&](Text keyword) {
      options.hotwords += (options.hotwords.empty() ? "" : ", ") + keyword;
    });
    each("temperature", [&](Text text) {
      // 0 keeps the default, which falls back to higher ones.
      if (const double temperature = parse_number(text, 1); temperature > 0) {
        options.temperatures = {temperature};
      }
    });
  }

  void read_chunking() {
    VadOptions& vad = order_.options.vad_options;
    std::vector<FormField> members;
    each("chunking_strategy", [&](Text text) {
      if (text == "auto" || text == R"("auto")") return;
      auto parsed = fields_of_object("chunking_strategy", text);
      if (!parsed) reject("chunking_strategy", "expected auto, or a JSON object of plain values");
      members = std::move(*parsed);
    });
    form_.fields.insert(form_.fields.end(), members.begin(), members.end());
    each("chunking_strategy[type]", [](Text text) { parse_choice(text, {"server_vad"}); });
    each("chunking_strategy[threshold]", [&](Text text) { vad.threshold = parse_number(text, 1); });
    each("chunking_strategy[prefix_padding_ms]",
         [&](Text text) { vad.padding = parse_number(text, 5000) / 1000; });
    each("chunking_strategy[silence_duration_ms]",
         [&](Text text) { vad.min_silence = parse_number(text, 30'000) / 1000; });
  }

  void read_format() {
    using enum ResponseFormat;
    each("response_format", [&](Text text) {
      if (text == "diarized_json") reject_diarisation("response_format");
      order_.format = static_cast<ResponseFormat>(
          parse_choice(text, {"json", "verbose_json", "text", "srt", "vtt"}));
    });
    bool wants_segments = false;
    const bool has_granularity = each("timestamp_granularities", [&](Text text) {
      const bool is_word = parse_choice(text, {"segment", "word"}) == 1;
      (is_word ? order_.options.word_timestamps : wants_segments) = true;
    });
    order_.wants_segments = wants_segments || !has_granularity;
    order_.wants_logprobs = each("include", [](Text text) { parse_choice(text, {"logprobs"}); });
    each("stream", [&](Text text) {  // Python's own spelling arrives from forms built by hand.
      order_.stream = parse_choice(text, {"false", "true", "False", "True"}) % 2 == 1;
    });

    // `segment` is the default, which Vercel's AI SDK spells out whatever the format.
    if (order_.options.word_timestamps && order_.format != verbose_json) {
      reject("timestamp_granularities", "word needs response_format verbose_json");
    }
    if (order_.wants_logprobs && order_.format != json) {
      reject("include", "needs response_format json");
    }
    if (order_.stream && order_.options.task == Task::translate) {
      reject("stream", "translations are not streamed");
    }
    if (order_.stream && (order_.format == srt || order_.format == vtt)) {
      reject("stream", "needs response_format json, verbose_json or text");
    }
  }

  Form form_;
  const Model& model_;
  Order order_;
};

}  // namespace

Order read_order(Form form, Task task, const Model& model) {
  return OrderReader(std::move(form), task, model).read();
}

}  // namespace melisma::serve
