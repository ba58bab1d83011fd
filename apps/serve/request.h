#pragma once

#include <string>

#include "form.h"
#include "melisma/transcriber.h"
#include "melisma/writers.h"

namespace melisma::serve {

enum class ResponseFormat { json, verbose_json, text, srt, vtt, diarized_json, lrc, ass };

/// What a client asks for.
struct TranscriptRequest {
  std::string filename;
  AudioOptions audio_options;
  TranscribeOptions options;
  WriterOptions layout;
  ResponseFormat format = ResponseFormat::json;
  bool wants_segments = true;  ///< Words are wanted if the options time them.
  bool wants_logprobs = false;
  bool stream = false;

  /// None unless that is what it asks for.
  std::optional<Format> subtitles() const {
    if (format == ResponseFormat::srt) return Format::srt;
    if (format == ResponseFormat::vtt) return Format::vtt;
    if (format == ResponseFormat::lrc) return Format::lrc;
    if (format == ResponseFormat::ass) return Format::ass;
    return {};
  }
};

/// Reads the fields of OpenAI's API. Throws ApiError, naming the field, for a wrong one.
TranscriptRequest read_request(Form form, Task task, const Model& model);

void add_hotwords(const std::string& words, TranscribeOptions& options);
/// Clients send one whatever the model, so one that takes no prompt gets it as hotwords.
void add_prompt(const std::string& prompt, const Model& model, TranscribeOptions& options);

}  // namespace melisma::serve
