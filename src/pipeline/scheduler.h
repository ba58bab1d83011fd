#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "core/backend.h"
#include "models/recogniser.h"

namespace melisma {

/// Takes windows from any number of threads and runs them as one batch on a thread of its own. A
/// free slot goes to the transcription that has the fewest, and among equals to the oldest window.
/// While that one waits for room for its beams, narrower ones pass it.
class Scheduler {
 public:
  Scheduler(const Recogniser& recogniser, int batch_size, Tally& tally);
  ~Scheduler();

  /// It falls while the device has no room for so many windows.
  int batch_size() const { return batch_size_; }
  bool is_on_host() const { return traits_.is_host; }
  std::future<WindowResult> submit(WindowRequest request);
  /// Does a bounded piece of other work on the device, between two of the batch's, and waits for
  /// it.
  void take_turn(const std::function<void()>& work);
  /// Whether so few windows wait that the batch may run short.
  bool wants_more() const;

 private:
  using Waiting = std::deque<WindowJob>;

  void work();
  void admit_waiting();
  /// Of the windows that may be admitted, and that fit now if they must; the end if there is none.
  Waiting::iterator neediest(bool must_fit);
  /// Replaces a batch that is too small, if it can. `width` is a window's number of hypotheses.
  void suit_batch(int width);
  /// As large as fits, in place of an empty one.
  void remake_batch(int width);
  /// Beside a busy one, which retires.
  void succeed_batch(int width);
  void put_off_growth();
  int sequences_for(int windows, int width) const;
  /// On a GPU every slot has room for the widest beams so far, and there are as many as that
  /// leaves.
  void allow_for(int width);

  const Recogniser& recogniser_;
  const BackendTraits traits_;  // From before any batch took memory.
  int full_size_;
  std::atomic<int> batch_size_;
  Tally& tally_;

  // The worker's own.
  std::unique_ptr<Batch> batch_;
  std::unique_ptr<Batch> retiring_;  // Finishes the windows that it has, and takes no more.
  int widest_ = 1;
  int growth_delay_ = 0;  // In windows admitted: from the last failed allocation to the next try,
  int until_growth_ = 0;  // and what is left of that.
  int passes_ = 0;        // Windows that have passed one whose transcription has none in the batch.

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Waiting waiting_;
  std::deque<std::packaged_task<void()>> turns_;
  bool stopping_ = false;
  std::thread worker_;
};

}  // namespace melisma
