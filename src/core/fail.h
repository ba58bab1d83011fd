#pragma once

#include <fmt/format.h>

#include <atomic>

#include "melisma/error.h"

namespace melisma {

/// Throws an Error with a formatted message.
template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> message, Args&&... args) {
  throw Error(kind, fmt::format(message, std::forward<Args>(args)...));
}

/// `cancel` may be null.
inline void throw_if_set(const std::atomic<bool>* cancel) {
  if (cancel != nullptr && *cancel) fail(ErrorKind::cancelled, "cancelled");
}

}  // namespace melisma
