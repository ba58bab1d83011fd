// A stand-in for libcuda and cuBLASLt that does no arithmetic. It only keeps the times at which an
// H100 at its roofline would do each launch, by the real clock, and makes the host wait for those.
#pragma once

#include <chrono>
#include <functional>
#include <span>
#include <vector>

namespace melisma::recording {

using Clock = std::chrono::steady_clock;

// An H100 SXM's, for each second.
inline constexpr double kTensorOperations = 798e12;
inline constexpr double kPlainOperations = 67e12;
inline constexpr double kMemoryBytes = 3e12;
inline constexpr double kBusBytes = 50e9;

// Assumptions, in seconds, none of them measured here. These keep the calling thread busy,
inline constexpr double kCallCost = 1e-6;  // to allocate, free or record an event,
inline constexpr double kLaunchCost = 4e-6;
inline constexpr double kProductCost = 8e-6;
inline constexpr double kPlanCost = 50e-6;
inline constexpr double kGraphLaunchCost = 10e-6;
inline constexpr double kGraphNodeCost = 10e-6;  // and to make a graph ready.
// An idle device starts so long after a call, and does nothing in less than the second.
inline constexpr double kStartLatency = 4e-6;
inline constexpr double kShortestLaunch = 1e-6;

/// A thread waits to queue more than this many, a graph counting as one.
inline constexpr size_t kQueueDepth = 1024;

struct Launch {
  const char* name;
  /// Gives its seconds, and changes what little of the memory the host's course depends on.
  std::function<double()> run;
};

using Graph = std::vector<Launch>;

/// Keeps this thread's core busy.
void spend(double seconds);
void spin_until(Clock::time_point time);

/// Puts launches on the one timeline that all streams share.
void queue(std::span<const Launch> launches);
inline void queue(const Launch& launch) { queue({&launch, 1}); }
/// When all that is queued will be done.
Clock::time_point queue_end();

}  // namespace melisma::recording

struct CUstream_st {
  void submit(melisma::recording::Launch launch) const {
    capture != nullptr ? capture->push_back(std::move(launch)) : melisma::recording::queue(launch);
  }

  melisma::recording::Graph* capture = nullptr;
};
