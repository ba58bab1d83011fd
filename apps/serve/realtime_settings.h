#pragma once

#include "melisma/live_audio.h"
#include "messages.h"
#include "request.h"

namespace melisma::serve {

/// What a client of OpenAI's Realtime protocol has asked for.
struct RealtimeSettings {
  /// Takes the `session` of a `session.update`. Throws ApiError, which names the wrong field.
  RealtimeSettings updated(const Members& session, const Model& model) const;
  /// Its `audio` and `include`, as the protocol shows them.
  Json describe() const;
  TranscribeOptions options(const Model& model) const;

  bool operator==(const RealtimeSettings&) const = default;

  PcmFormat format = {.rate = 24'000};
  std::string model_name;
  std::vector<std::string> languages;
  std::string prompt;
  std::vector<std::string> keywords;
  std::string delay = "medium";
  bool wants_logprobs = false;

  bool detects_turns = true;
  double threshold = 0.5;
  double prefix_padding_ms = 300;
  double silence_duration_ms = 500;
};

}  // namespace melisma::serve
