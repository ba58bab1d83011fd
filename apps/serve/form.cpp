#include "form.h"

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>

#include "api_error.h"
#include "core/strip.h"

namespace melisma::serve {
namespace {

constexpr size_t kMaxBoundaryBytes = 200;
constexpr size_t kMaxHeaderBytes = 8 << 10;
constexpr size_t kMaxParts = 1000;
constexpr size_t kNowhere = std::string_view::npos;

[[noreturn]] void reject(std::string_view cause) {
  throw ApiError(400, fmt::format("the multipart/form-data body {}", cause));
}

/// Ignoring case, and spaces around the text.
bool is_word(std::string_view text, std::string_view word) {
  text = strip(text);
  return text.size() == word.size() && strncasecmp(text.data(), word.data(), word.size()) == 0;
}

/// Removes what comes before the first `separator`, or all, and that too.
std::string_view take_until(std::string_view& text, std::string_view separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), taken.size() + separator.size()));
  return taken;
}

/// The value of a name in `kind; a=1; b="2"`; empty if it is not there.
std::string parameter(std::string_view header, std::string_view name) {
  take_until(header, ";");
  while (!header.empty()) {
    const bool is_wanted = is_word(take_until(header, "="), name);
    std::string value;
    if (header.starts_with('"')) {
      size_t at = 1;
      for (; at < header.size() && header[at] != '"'; ++at) {
        if (header.substr(at, 2) == "\\\"" || header.substr(at, 2) == "\\\\") ++at;
        value += header[at];
      }
      header.remove_prefix(at);
      take_until(header, ";");
    } else {
      value = strip(take_until(header, ";"));
    }
    if (is_wanted) return value;
  }
  return {};
}

/// `text` is the rest of a boundary's line, the headers, an empty line and the value.
FormPart parse_part(std::string_view text) {
  const size_t end = text.substr(0, kMaxHeaderBytes).find("\r\n\r\n");
  if (end == kNowhere) reject("has a part whose headers do not end");
  for (std::string_view headers = text.substr(0, end); !headers.empty();) {
    std::string_view line = take_until(headers, "\r\n");
    if (is_word(take_until(line, ":"), "Content-Disposition")) {
      return {parameter(line, "name"), parameter(line, "filename"), text.substr(end + 4)};
    }
  }
  reject("has a part with no Content-Disposition");
}

}  // namespace

std::string form_boundary(std::string_view content_type) {
  std::string boundary = parameter(content_type, "boundary");
  if (!is_word(take_until(content_type, ";"), "multipart/form-data") || boundary.empty() ||
      boundary.size() > kMaxBoundaryBytes) {
    throw ApiError(400, "Content-Type: expected multipart/form-data with a boundary");
  }
  return boundary;
}

std::vector<FormPart> parse_form(std::string_view body, const std::string& boundary) {
  const std::string delimiter = "\r\n--" + boundary;
  take_until(body, "--" + boundary);
  std::vector<FormPart> parts;
  while (!body.starts_with("--")) {
    const std::string_view text = take_until(body, delimiter);
    if (body.empty()) reject("is cut off, or does not use its boundary");
    if (parts.size() == kMaxParts) reject(fmt::format("has over {} parts", kMaxParts));
    parts.push_back(parse_part(text));
  }
  return parts;
}

}  // namespace melisma::serve
