// Runs a GPU's group of threads on one host thread, with a fibre for each.
//
// A warp runs until all its threads wait at a barrier before the next warp starts, and a thread
// until it waits at a barrier or a shuffle. That is as far apart as hardware lets them drift, so a
// missing barrier gives wrong results in one order or the other.
#pragma once

#include <cstddef>
#include <functional>
#include <span>

namespace melisma::simt {

inline constexpr int kWarpSize = 32;

enum class Order { forward, reverse };

/// Calls `body` for each of `threads` threads, a multiple of kWarpSize. Throws std::logic_error if
/// they do not all reach the same barriers, or those of a warp the same shuffles.
void run_group(int threads, Order order, const std::function<void()>& body);

// For the body. `site` tells one place in the source from another.
int thread_index();
void barrier(int site);

inline constexpr size_t kMostExchangedBytes = 64;
/// Returns what all threads of the warp passed, end to end. That lasts until the thread next waits.
const void* exchange_bytes(const void* offered, size_t size, int site);

template <class Value>
std::span<const Value, kWarpSize> exchange(const Value& offered, int site) {
  static_assert(sizeof(Value) <= kMostExchangedBytes);
  return std::span<const Value, kWarpSize>(
      static_cast<const Value*>(exchange_bytes(&offered, sizeof offered, site)), kWarpSize);
}

/// Returns the value that thread `source_lane` of the warp passed.
inline float shuffle(float value, int source_lane, int site) {
  return exchange(value, site)[source_lane];
}

/// Keeps an action until this thread calls catch_up, which it must before it ends.
void put_off(std::function<void()> action);
void catch_up();

}  // namespace melisma::simt
