#pragma once

#include <chrono>
#include <mutex>

#include "melisma/transcriber.h"

namespace melisma {

/// TranscriberStats, added to from several threads.
class Tally {
 public:
  /// Adds the time for which it lives to one field.
  class Timer {
   public:
    Timer(Tally& tally, double TranscriberStats::*field) : tally_(tally), field_(field) {}
    Timer(const Timer&) = delete;
    ~Timer() { tally_.add(field_, std::chrono::duration<double>(Clock::now() - start_).count()); }

   private:
    using Clock = std::chrono::steady_clock;

    Tally& tally_;
    double TranscriberStats::*field_;
    Clock::time_point start_ = Clock::now();
  };

  template <class T>
  void add(T TranscriberStats::*field, std::type_identity_t<T> amount) {
    const std::lock_guard lock(mutex_);
    stats_.*field += amount;
  }

  TranscriberStats read() const {
    const std::lock_guard lock(mutex_);
    return stats_;
  }

 private:
  mutable std::mutex mutex_;
  TranscriberStats stats_;
};

}  // namespace melisma
