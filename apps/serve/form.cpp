#include "form.h"

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>

#include "api_error.h"

namespace melisma::serve {
namespace {

constexpr size_t kMaxBoundaryBytes = 200;
constexpr size_t kMaxHeaderBytes = 8 << 10;
constexpr size_t kMaxParts = 1000;
/// Names are cut to this, which is longer than any that means something.
constexpr size_t kMaxNameBytes = 64;
constexpr size_t kNowhere = std::string_view::npos;

[[noreturn]] void reject(std::string_view cause) {
  throw ApiError(400, fmt::format("the multipart/form-data body {}", cause));
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

/// Ignoring case, and spaces around the text.
bool is_word(std::string_view text, std::string_view word) {
  text = trim(text);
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
      value = trim(take_until(header, ";"));
    }
    if (is_wanted) return value;
  }
  return {};
}

std::string_view disposition_in(std::string_view headers) {
  while (!headers.empty()) {
    std::string_view line = take_until(headers, "\r\n");
    if (is_word(take_until(line, ":"), "Content-Disposition")) return line;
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

FormReader::FormReader(const std::string& boundary, FileSink sink, FileSink reference_sink)
    : delimiter_("\r\n--" + boundary),
      sink_(std::move(sink)),
      reference_sink_(std::move(reference_sink)) {}

void FormReader::read(std::string_view bytes) {
  if (stage_ == Stage::epilogue) return;
  pending_ += bytes;
  std::string_view rest = pending_;
  while (stage_ != Stage::epilogue && advance(rest)) continue;
  pending_.erase(0, pending_.size() - rest.size());
}

Form FormReader::finish() {
  if (stage_ != Stage::epilogue) reject("is cut off, or does not use its boundary");
  return std::move(form_);
}

bool FormReader::advance(std::string_view& rest) {
  if (stage_ == Stage::boundary) {
    if (rest.size() < 2) return false;
    stage_ = rest.starts_with("--") ? Stage::epilogue : Stage::headers;
    return true;
  }
  const std::string_view delimiter =  // The first need not follow a line's end.
      std::string_view(delimiter_).substr(stage_ == Stage::preamble ? 2 : 0);
  const size_t found = rest.find(delimiter);
  const size_t certain =
      found != kNowhere ? found : rest.size() - std::min(rest.size(), delimiter.size() - 1);
  take(rest.substr(0, certain));
  rest.remove_prefix(certain);
  if (found == kNowhere) return false;
  if (stage_ == Stage::headers) reject("has a part whose headers do not end");
  rest.remove_prefix(delimiter.size());
  stage_ = Stage::boundary;
  return true;
}

void FormReader::take(std::string_view bytes) {
  if (stage_ == Stage::headers) {
    const size_t before = headers_.size();
    headers_ += bytes.substr(0, kMaxHeaderBytes - before);
    const size_t end = headers_.find("\r\n\r\n", before - std::min<size_t>(before, 3));
    if (end == kNowhere) {
      if (headers_.size() == kMaxHeaderBytes) reject("has a part whose headers do not end");
      return;
    }
    begin_value(std::string_view(headers_).substr(0, end));
    headers_.clear();
    bytes.remove_prefix(end + 4 - before);
  }
  if (stage_ == Stage::file) sink_(bytes);
  if (stage_ == Stage::reference) {
    reference_bytes_ += bytes.size();
    if (reference_bytes_ > kMaxReferenceBytes)
      throw wrong_field(kReferencesField, fmt::format("are over {} MiB", kMaxReferenceBytes >> 20));
    form_.reference_sizes.back() += bytes.size();
    reference_sink_(bytes);
  }
  if (stage_ != Stage::text) return;
  FormField& field = form_.fields.back();
  text_bytes_ += bytes.size();
  if (text_bytes_ > kMaxTextBytes) {
    throw wrong_field(field.name, fmt::format("the text fields hold over {} bytes", kMaxTextBytes));
  }
  field.value += bytes;
}

void FormReader::begin_value(std::string_view headers) {
  if (form_.fields.size() + form_.reference_sizes.size() + (form_.filename ? 1 : 0) == kMaxParts) {
    reject(fmt::format("has over {} parts", kMaxParts));
  }
  const std::string_view disposition = disposition_in(headers);
  std::string name = parameter(disposition, "name").substr(0, kMaxNameBytes);
  if (name.ends_with("[]")) name.resize(name.size() - 2);
  if (name == "file") {
    if (form_.filename) throw wrong_field(name, "expected only one");
    form_.filename = parameter(disposition, "filename");
    stage_ = Stage::file;
  } else if (name == kReferencesField) {
    form_.reference_sizes.push_back(0);
    stage_ = Stage::reference;
  } else {
    form_.fields.push_back({std::move(name), {}});
    stage_ = Stage::text;
  }
}

}  // namespace melisma::serve
