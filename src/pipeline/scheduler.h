#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "decode/window_batch.h"

namespace melisma {

/// Takes windows from any number of threads and runs them as one batch on a thread of its own. A
/// free slot goes to the transcription that has the fewest, and among equals to the oldest window.
class Scheduler {
 public:
  Scheduler(const Network& network, int batch_size, Tally& tally);
  ~Scheduler();

  /// It falls if the device has no room for so many windows.
  int batch_size() const { return batch_size_; }
  std::future<WindowResult> submit(WindowRequest request);
  /// Whether so few windows wait that the batch may run short.
  bool wants_more() const;

 private:
  void work();
  /// For windows of `width` hypotheses each.
  void make_batch(int width);
  void admit_waiting();
  void bring_neediest_forward();

  const Network& network_;
  std::atomic<int> batch_size_;
  Tally& tally_;
  std::unique_ptr<WindowBatch> batch_;  // The worker's own.

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<WindowJob> waiting_;
  bool stopping_ = false;
  std::thread worker_;
};

}  // namespace melisma
