#include "json_field.h"

#include <nlohmann/json.hpp>

namespace melisma::serve {

std::optional<std::vector<FormField>> fields_of_object(const std::string& name,
                                                       const std::string& json) {
  const auto object = nlohmann::json::parse(json, nullptr, /*allow_exceptions=*/false);
  if (!object.is_object()) return {};
  std::vector<FormField> fields;
  for (const auto& [key, value] : object.items()) {
    if (value.is_structured()) return {};
    if (value.is_null()) continue;
    fields.push_back({(name + '[').append(key) + ']',
                      value.is_string() ? value.get<std::string>() : value.dump()});
  }
  return fields;
}

}  // namespace melisma::serve
