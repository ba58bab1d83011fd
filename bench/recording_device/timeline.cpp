#include "timeline.h"

#include <array>
#include <mutex>
#include <utility>

#include "ledger.h"

namespace melisma::recording {
namespace {

Clock::duration duration_of(double seconds) {
  return std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

struct Timeline {
  std::mutex mutex;
  Clock::time_point end = Clock::now();
  std::array<Clock::time_point, kQueueDepth> ends = {};  // Of the latest that were queued.
  size_t queued = 0;
  std::map<const char*, std::pair<double, double>> busy_and_idle;
};

Timeline& timeline() {
  static auto* const kept = new Timeline;  // It outlives every device.
  return *kept;
}

}  // namespace

void spin_until(Clock::time_point time) {
  while (Clock::now() < time) continue;
}

void spend(double seconds) { spin_until(Clock::now() + duration_of(seconds)); }

void queue(std::span<const Launch> launches) {
  Timeline& state = timeline();
  std::unique_lock lock(state.mutex);
  for (const Launch& launch : launches) {
    const double seconds = std::max(kShortestLaunch, launch.run());
    const Clock::time_point start = std::max(state.end, Clock::now() + duration_of(kStartLatency));
    auto& [busy, idle] = state.busy_and_idle[launch.name];
    busy += seconds;
    idle += std::chrono::duration<double>(start - state.end).count();
    state.end = start + duration_of(seconds);
  }
  const Clock::time_point room =
      std::exchange(state.ends.at(state.queued++ % kQueueDepth), state.end);
  lock.unlock();
  spin_until(room);
}

Clock::time_point queue_end() {
  const std::lock_guard lock(timeline().mutex);
  return timeline().end;
}

}  // namespace melisma::recording

void melisma_take_ledger(melisma::recording::Ledger* ledger) {
  using namespace melisma::recording;
  Timeline& state = timeline();
  const std::lock_guard lock(state.mutex);
  for (const auto& [name, seconds] : std::exchange(state.busy_and_idle, {})) {
    ledger->busy[name] += seconds.first;
    ledger->idle_before[name] += seconds.second;
  }
  state.end = std::max(state.end, Clock::now());
}
