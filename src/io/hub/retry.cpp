#include "io/hub/retry.h"

#include <curl/curl.h>

#include <algorithm>
#include <charconv>
#include <cstdint>

namespace melisma::hub {
namespace {

using std::chrono::seconds;

/// Takes the whole text, or else what comes before a separator.
std::optional<seconds> parse_seconds(std::string_view text) {
  text = text.substr(0, text.find_first_of(";,"));
  uint32_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size()) return {};
  return seconds(count);
}

}  // namespace

bool is_passing_failure(long status) { return status == 408 || status == 429 || status / 100 == 5; }

seconds backoff(int retries) { return seconds(1 << std::min(retries, 3)); }

std::optional<seconds> asked_wait(const std::string& retry_after, const std::string& rate_limit,
                                  std::time_t now) {
  if (const std::optional<seconds> wait = parse_seconds(retry_after)) return wait;
  if (const std::time_t date = curl_getdate(retry_after.c_str(), nullptr); date >= 0) {
    return seconds(std::max<std::time_t>(date - now, 0));
  }
  constexpr std::string_view kUsedUp = ";r=0;t=";
  std::string limit = rate_limit;
  std::erase(limit, ' ');
  const size_t at = limit.find(kUsedUp);
  if (at == std::string::npos) return {};
  const std::optional<seconds> reset = parse_seconds(limit.substr(at + kUsedUp.size()));
  if (!reset) return {};
  return *reset + seconds(1);  // It is rounded down.
}

}  // namespace melisma::hub
