#pragma once

#include <algorithm>

#include "core/backend.h"
#include "models/speaker_networks.h"

namespace melisma::speakers {

/// Calls work(task, lane) for tasks that do not depend on each other, so many to a lane in each
/// turn.
inline void run_in_turns(const Device& device, const TakeTurn& take_turn, int64_t tasks,
                         int64_t to_a_lane, const std::function<void(int64_t, int)>& work) {
  const int64_t to_a_turn = to_a_lane * device.backend().traits().lanes;
  for (int64_t first = 0; first < tasks; first += to_a_turn) {
    take_turn([&] {
      device.backend().run_apart(std::min(to_a_turn, tasks - first),
                                 [&](int64_t task, int lane) { work(first + task, lane); });
    });
  }
}

}  // namespace melisma::speakers
