#pragma once

#include "../../apps/serve/api_error.h"
#include "../../apps/serve/wyoming_events.h"

namespace melisma::serve {

/// Each event as it would be written, and last the error if there is one.
inline std::vector<std::string> read_events(std::string_view bytes, size_t piece) {
  WyomingParser parser;
  std::vector<std::string> events;
  try {
    for (size_t at = 0; at < bytes.size(); at += piece) {
      parser.push(bytes.substr(at, piece));
      while (const std::optional<WyomingEvent> event = parser.next())
        events.push_back(event->bytes());
    }
  } catch (const ApiError& error) {
    events.emplace_back(error.what());
  }
  return events;
}

}  // namespace melisma::serve
