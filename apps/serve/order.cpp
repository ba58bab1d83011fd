#include "order.h"

#include <algorithm>
#include <array>

#include "../flags.h"
#include "api_error.h"
#include "core/fail.h"
#include "model/utf8.h"

namespace melisma::serve {
namespace {

using cli::parse_choice;
using Text = const std::string&;

/// Of all the fields but the file. The model sees only the last 223 tokens of a prompt anyway.
constexpr size_t kMaxTextBytes = 64 << 10;
constexpr size_t kMaxFilenameBytes = 255;
constexpr std::array<std::string_view, 8> kTranslationFields = {
    "file",        "model",  "prompt",      "response_format",
    "temperature", "stream", "audio_track", "channels"};

[[noreturn]] void reject(Text field, std::string_view cause) {
  throw ApiError(400, fmt::format("{}: {}", field, cause), field);
}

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
  OrderReader(std::vector<FormPart> form, Task task, const Model& model)
      : form_(std::move(form)), model_(model) {
    size_t text_bytes = 0;
    for (FormPart& part : form_) {
      if (part.name.ends_with("[]")) part.name.resize(part.name.size() - 2);
      if (part.name.starts_with("known_speaker_")) reject_diarisation(part.name);
      if (part.name != "file") text_bytes += part.value.size();
      if (text_bytes > kMaxTextBytes) {
        reject(part.name, fmt::format("the text fields hold over {} bytes", kMaxTextBytes));
      }
    }
    order_.options.task = task;
    if (task == Task::translate) {
      std::erase_if(form_, [](const FormPart& part) {
        return std::ranges::count(kTranslationFields, part.name) == 0;
      });
    }
  }

  Order read() {
    read_file();
    if (!each("model", [](Text name) {
          if (name.ends_with("-diarize")) reject_diarisation("model");
        })) {
      reject("model", "is required");
    }
    read_speech();
    read_chunking();
    read_format();
    return std::move(order_);
  }

 private:
  /// Calls `use` with each value of a field, and says whether there was one. An empty one is none.
  bool each(Text field, const std::function<void(Text)>& use) {
    bool found = false;
    try {
      for (const FormPart& part : form_) {
        if (part.name != field || part.value.empty()) continue;
        const std::string text(part.value);
        if (replace_invalid_utf8(text) != text) reject(field, "is not UTF-8");
        use(text);
        found = true;
      }
      if (found) validate(order_.options, model_);
    } catch (const Error& error) {
      // The engine names the option, and the parsers of values do not.
      const std::string_view message = error.what();
      if (message.starts_with("expected")) reject(field, message);
      throw ApiError(400, error.what(), field);
    }
    return found;
  }

  void read_file() {
    const auto count = std::ranges::count(form_, "file", &FormPart::name);
    if (count != 1) reject("file", count == 0 ? "is required" : "expected only one");
    const FormPart& file = *std::ranges::find(form_, "file", &FormPart::name);
    order_.audio = file.value;
    const bool is_named = !file.filename.empty() && file.filename.size() <= kMaxFilenameBytes;
    order_.filename = is_named ? file.filename : "file";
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
    each("chunking_strategy", [](Text text) { parse_choice(text, {"auto"}); });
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

    if (has_granularity && order_.format != verbose_json) {
      reject("timestamp_granularities", "needs response_format verbose_json");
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

  std::vector<FormPart> form_;
  const Model& model_;
  Order order_;
};

}  // namespace

Order read_order(std::vector<FormPart> form, Task task, const Model& model) {
  return OrderReader(std::move(form), task, model).read();
}

}  // namespace melisma::serve
