#include "messages.h"

#include <fmt/format.h>

#include <algorithm>

#include "api_error.h"

namespace melisma::serve {

Json parse_object(std::string_view text) {
  constexpr int kMaxDepth = 16;
  int values_left = 10'000;
  const auto within_limits = [&](int depth, Json::parse_event_t event, Json& /*value*/) {
    using enum Json::parse_event_t;
    values_left -= event == value || event == object_start || event == array_start ? 1 : 0;
    if (depth <= kMaxDepth && values_left >= 0) return true;
    throw ApiError(400, "the message has over 16 levels or 10,000 values", {}, "invalid_json");
  };
  Json object = Json::parse(text, within_limits, /*allow_exceptions=*/false);
  if (object.is_object()) return object;
  throw ApiError(400, "the message is not a JSON object", {}, "invalid_json");
}

std::string dump(const Json& json, bool ascii) {
  return json.dump(-1, ' ', ascii, Json::error_handler_t::replace);
}

const Json* Members::find(const char* name, bool (Json::*is_right)() const noexcept,
                          const char* expected) const {
  const auto member = object_.find(name);
  if (member == object_.end() || member->is_null()) return nullptr;
  if (((*member).*is_right)()) return &*member;
  throw wrong_field(path_of(name), fmt::format("expected {}", expected));
}

std::optional<Members> Members::object(const char* name) const {
  const Json* found = find(name, &Json::is_object, "an object");
  return found ? std::optional(Members(*found, path_of(name) + '.')) : std::nullopt;
}

std::optional<std::string> Members::text(const char* name) const {
  const Json* found = find(name, &Json::is_string, "a string");
  return found ? std::optional(found->get<std::string>()) : std::nullopt;
}

std::optional<double> Members::number(const char* name, double least, double most) const {
  const Json* found = find(name, &Json::is_number, "a number");
  if (!found) return {};
  const auto value = found->get<double>();
  if (value >= least && value <= most) return value;
  throw wrong_field(path_of(name), fmt::format("expected {} to {}, got {}", least, most, value));
}

std::vector<std::string> Members::texts(const char* name) const {
  const Json* found = find(name, &Json::is_array, "a list of strings");
  if (!found) return {};
  if (std::ranges::all_of(*found, &Json::is_string)) return found->get<std::vector<std::string>>();
  throw wrong_field(path_of(name), "expected a list of strings");
}

}  // namespace melisma::serve
