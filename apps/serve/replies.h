// The bodies of OpenAI's API.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "../console.h"
#include "api_error.h"
#include "http.h"
#include "messages.h"
#include "request.h"

namespace melisma::serve {

/// What a client is told of the exception that is being handled. If the fault is the server's own,
/// the console is told too.
ApiError report_failure(cli::Console& console);

Json error_json(const ApiError& error);
Response error_response(const ApiError& error);
/// For a failure after a stream has begun.
std::string error_event(const ApiError& error);

/// `created` is in Unix seconds.
Response model_response(const std::string& id, int64_t created);
Response model_list_response(std::span<const std::string> ids, int64_t created);

Json logprob_list(std::span<const Segment> segments, const Model& model);

/// Words the results of one request.
class Replies {
 public:
  Replies(const TranscriptRequest& request, const Model& model)
      : request_(request), model_(model) {}

  /// Goes out with the whole response or the last event.
  void warn(const std::string& message) { warnings_.push_back(message); }

  Response whole(const Transcript& transcript);
  /// For each segment, in order.
  std::string delta_event(const Segment& segment);
  std::string done_event(const Transcript& transcript) const;

 private:
  /// A known speaker's name, or else a letter.
  std::string label_of(const std::string& speaker);
  Json diarized(const Segment& segment);
  Json diarized(const Transcript& transcript);

  const TranscriptRequest& request_;
  const Model& model_;
  std::vector<std::string> warnings_;
  size_t segments_sent_ = 0;
  std::map<std::string, std::string> labels_;
  int letters_used_ = 0;
};

}  // namespace melisma::serve
