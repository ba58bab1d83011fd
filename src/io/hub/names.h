#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace melisma::hub {

/// The repository of a short name such as `base`.
std::optional<std::string> repository_of(std::string_view short_name);

/// The repository that a well-known conversion to another format was made from.
std::optional<std::string> original_of(std::string_view repository);

/// Whether this can stand as one part of a path or a URL, unescaped, and lead nowhere else.
bool is_safe_name(std::string_view name);

/// Whether this has the form `owner/name`.
bool is_repository(std::string_view name);

bool is_hex(std::string_view text, size_t digits);

}  // namespace melisma::hub
