#pragma once

#include <nlohmann/json.hpp>

#include <string_view>

#include "weights/model_file.h"

namespace melisma {

/// Parses `text`, which is all or part of `file`, and returns what `read` makes of the object in
/// it. Damaged JSON, and a missing or mistyped value that `read` meets, throw Error (model).
template <class Reader>
auto read_json_object(const ModelFile& file, std::string_view text, const Reader& read) {
  constexpr size_t kMaxBytes = 4 << 20;  // Of large-v3's JSON, the most is 0.2 MB of tensor names.
  if (text.size() > kMaxBytes) {
    reject(file.name(), "{} bytes of JSON, where the limit is {}", text.size(), kMaxBytes);
  }
  try {
    const nlohmann::json object = nlohmann::json::parse(text);
    if (!object.is_object()) reject(file.name(), "expected a JSON object");
    return read(object);
  } catch (const nlohmann::json::parse_error& error) {
    reject(file.name(), "damaged JSON at byte {}", error.byte);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view cause = error.what();  // Begins with a label in brackets.
    reject(file.name(), "unexpected JSON: {}", cause.substr(cause.find("] ") + 2, 100));
  }
}

/// Null if it is absent. Unlike json::value it makes no copy, which deep nesting would overflow.
inline const nlohmann::json& member(const nlohmann::json& object, const char* key) {
  static const nlohmann::json kAbsent;
  const auto found = object.find(key);
  return found == object.end() ? kAbsent : *found;
}

/// Unlike json::get, this neither rounds a fraction nor overflows on one.
inline int64_t whole_number(const ModelFile& file, const nlohmann::json& value,
                            std::string_view label) {
  if (!value.is_number_integer()) reject(file.name(), "expected a whole number for {}", label);
  return value.get<int64_t>();
}

}  // namespace melisma
