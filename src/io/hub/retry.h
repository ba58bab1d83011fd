// When a request to the hub is made again.
#pragma once

#include <chrono>
#include <ctime>
#include <optional>
#include <string>

namespace melisma::hub {

inline constexpr int kMaxRetries = 5;
/// The hub counts requests in windows of five minutes. A longer wait is left to the user.
inline constexpr std::chrono::seconds kLongestWait{310};

bool is_passing_failure(long status);

/// 1, 2, 4 and then 8 seconds, by the number of retries so far.
std::chrono::seconds backoff(int retries);

/// What a reply's headers ask for, if anything: `Retry-After`, in seconds or as a date, or else the
/// hub's `RateLimit` once none of its requests remain. Never negative.
std::optional<std::chrono::seconds> asked_wait(const std::string& retry_after,
                                               const std::string& rate_limit, std::time_t now);

}  // namespace melisma::hub
