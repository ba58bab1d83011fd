#include "wyoming_events.h"

#include <utility>

#include "api_error.h"

namespace melisma::serve {

std::string WyomingEvent::bytes() const {
  const std::string more = dump(data);
  Json line = {{"type", type}, {"data_length", more.size()}};
  if (!payload.empty()) line["payload_length"] = payload.size();
  return dump(line) + '\n' + more + payload;
}

std::optional<WyomingEvent> WyomingParser::next() {
  if (!begun_) {
    const size_t end = buffer_.find('\n');
    if (std::min(end, buffer_.size()) > kMaxJsonBytes)
      throw ApiError(413, "the event's line is over 64 KiB", {}, "too_large");
    if (end == std::string::npos) return {};
    const Json json = parse_object(std::string_view(buffer_).substr(0, end));
    const Members line(json);
    data_bytes_ = static_cast<size_t>(line.number("data_length", 0, kMaxJsonBytes).value_or(0));
    payload_bytes_ =
        static_cast<size_t>(line.number("payload_length", 0, kMaxPayloadBytes).value_or(0));
    const std::optional<std::string> type = line.text("type");
    if (!type) throw wrong_field("type", "is required");
    begun_ = {*type, line.object("data") ? json["data"] : Json::object()};
    buffer_.erase(0, end + 1);
  }
  if (buffer_.size() < data_bytes_ + payload_bytes_) return {};
  if (data_bytes_ > 0)
    begun_->data.update(parse_object(std::string_view(buffer_).substr(0, data_bytes_)));
  begun_->payload = buffer_.substr(data_bytes_, payload_bytes_);
  buffer_.erase(0, data_bytes_ + payload_bytes_);
  return std::exchange(begun_, {});
}

}  // namespace melisma::serve
