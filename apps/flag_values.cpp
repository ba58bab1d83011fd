#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "core/fail.h"
#include "flags.h"
#include "text/transcript_text.h"

namespace melisma::cli {
namespace {

template <class Integer>
void parse_integer(const std::string& text, Integer& value) {
  const char* end = text.data() + text.size();
  int64_t wide = 0;
  const auto [stop, error] = std::from_chars(text.data(), end, wide);
  if (stop != end || error == std::errc::invalid_argument) {
    fail(ErrorKind::invalid_argument, "expected a whole number, not '{}'", text);
  }
  value = static_cast<Integer>(wide);
  if (error != std::errc() || value != wide) {
    fail(ErrorKind::invalid_argument, "{} is out of range", text);
  }
}

}  // namespace

void parse_value(const std::string& text, std::string& value) { value = text; }
void parse_value(const std::string& text, int& value) { parse_integer(text, value); }
void parse_value(const std::string& text, uint32_t& value) { parse_integer(text, value); }

void parse_value(const std::string& text, double& value) {
  char* stop = nullptr;
  value = std::strtod(text.c_str(), &stop);
  if (text.empty() || *stop != '\0' || !std::isfinite(value)) {
    fail(ErrorKind::invalid_argument, "expected a number, not '{}'", text);
  }
}

void parse_value(const std::string& text, Channels& value) {
  value = static_cast<Channels>(parse_choice(text, {"auto", "mix", "split"}));
}

std::vector<std::string> split_list(const std::string& text) {
  std::vector<std::string> items;
  for (size_t start = 0; !text.empty() && start <= text.size();) {
    const size_t comma = std::min(text.find(',', start), text.size());
    items.emplace_back(strip(std::string_view(text).substr(start, comma - start)));
    start = comma + 1;
  }
  return items;
}

size_t parse_choice(const std::string& text, const std::vector<std::string>& choices) {
  const auto found = std::ranges::find(choices, text);
  if (found != choices.end()) return found - choices.begin();
  std::string expected = choices[0];
  for (size_t index = 1; index < choices.size(); ++index) {
    expected += (index + 1 < choices.size() ? ", " : " or ") + choices[index];
  }
  fail(ErrorKind::invalid_argument, "expected {}, not '{}'", expected, text);
}

int parse_count(const std::string& text, int least) {
  std::optional<int> count;
  parse_value(text, count);
  if (count.value_or(least) < least) {
    fail(ErrorKind::invalid_argument, "expected {} or more, not {}", least, text);
  }
  return count.value_or(least);
}

}  // namespace melisma::cli
