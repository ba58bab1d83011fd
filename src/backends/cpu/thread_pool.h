#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

namespace melisma::cpu {

/// Runs the tasks of one job at a time, on its workers and on the calling thread.
///
/// A decoder step is dozens of jobs of some microseconds each, so idle workers spin for a moment
/// before they sleep. A job waits only for tasks that were taken, never for a worker to show up, so
/// a busy machine slows it in proportion.
///
/// Each thread begins with its own share of the tasks, in order, and then helps the others. So from
/// job to job a core finds the same rows or weights in its caches.
class ThreadPool {
 public:
  using Function = void (*)(const void* argument, int64_t task, int thread);

  /// `size` counts the calling thread.
  explicit ThreadPool(int size);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return size_; }
  void run(int64_t tasks, Function function, const void* argument);

 private:
  struct alignas(64) Share {
    std::atomic<int64_t> untaken = 0;
  };

  /// Of a thread's share.
  int64_t first_task(int thread) const { return (tasks_ * thread + size_ - 1) / size_; }
  void work(int thread);
  void take_tasks(int thread);
  void stop();

  int size_;
  std::vector<std::thread> workers_;

  // Written before the shares are raised, and read only by a thread that holds a task.
  Function function_ = nullptr;
  const void* argument_ = nullptr;
  int64_t tasks_ = 0;

  std::vector<Share> shares_;
  alignas(64) std::atomic<uint64_t> jobs_ = 0;
  alignas(64) std::atomic<int64_t> unfinished_ = 0;
  alignas(64) std::atomic<uint32_t> wake_ups_ = 0;
  std::atomic<int> sleepers_ = 0;
  std::atomic<bool> stopping_ = false;
};

}  // namespace melisma::cpu
