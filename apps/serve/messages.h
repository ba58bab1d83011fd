// The JSON that clients send over a connection that stays open.
#pragma once

#include <nlohmann/json.hpp>

#include <optional>
#include <string>
#include <vector>

namespace melisma::serve {

using Json = nlohmann::json;

/// An object of at most 16 levels and 10,000 values. Throws ApiError for anything else.
Json parse_object(std::string_view text);
/// Messages quote what clients sent, which need not be UTF-8.
std::string dump(const Json& json, bool ascii = false);

/// Reads the members of an object. One that is missing or null is nothing; one of another type
/// throws ApiError, which names it by its path.
class Members {
 public:
  explicit Members(const Json& object, std::string path = {})
      : object_(object), path_(std::move(path)) {}

  /// Even if it is null.
  bool has(const char* name) const { return object_.contains(name); }
  std::string path_of(const char* name) const { return path_ + name; }

  std::optional<Members> object(const char* name) const;
  std::optional<std::string> text(const char* name) const;
  std::optional<double> number(const char* name, double least, double most) const;
  std::vector<std::string> texts(const char* name) const;

 private:
  const Json* find(const char* name, bool (Json::*is_right)() const noexcept,
                   const char* expected) const;

  const Json& object_;
  std::string path_;
};

}  // namespace melisma::serve
