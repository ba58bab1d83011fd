#include "text/utf8.h"

#include <nlohmann/json.hpp>

namespace melisma {

std::string replace_invalid_utf8(std::string bytes) {
  using nlohmann::json;
  return json::parse(json(std::move(bytes)).dump(-1, ' ', false, json::error_handler_t::replace));
}

}  // namespace melisma
