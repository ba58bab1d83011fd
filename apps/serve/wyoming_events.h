// The framing of Wyoming: a line of JSON, more JSON of a stated length, and a payload.
#pragma once

#include "messages.h"

namespace melisma::serve {

struct WyomingEvent {
  std::string type;
  Json data = Json::object();
  std::string payload = {};

  std::string bytes() const;
};

/// Takes a connection's bytes, however they are divided.
class WyomingParser {
 public:
  static constexpr size_t kMaxJsonBytes = 64 << 10;  ///< Of the line, and of the data.
  static constexpr size_t kMaxPayloadBytes = 4 << 20;

  void push(std::string_view bytes) { buffer_ += bytes; }
  /// The next event, once it is whole. After an ApiError, nothing more can be read.
  std::optional<WyomingEvent> next();

 private:
  std::string buffer_;
  std::optional<WyomingEvent> begun_;  // Whose line has been read.
  size_t data_bytes_ = 0;
  size_t payload_bytes_ = 0;
};

}  // namespace melisma::serve
