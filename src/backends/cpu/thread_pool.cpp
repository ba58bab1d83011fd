#include "backends/cpu/thread_pool.h"

#include <chrono>
#include <system_error>

#include "core/fail.h"

namespace melisma::cpu {
namespace {

constexpr auto kSpinTime = std::chrono::microseconds(300);

/// Spins for a few microseconds, and says whether the condition came true.
template <class Condition>
bool spin_briefly(const Condition& condition) {
  for (int i = 0; i < 200; ++i) {
    if (condition()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
  }
  return false;
}

}  // namespace

ThreadPool::ThreadPool(int size) : size_(size), shares_(size) {
  try {
    for (int thread = 1; thread < size; ++thread) {
      workers_.emplace_back([this, thread] { work(thread); });
    }
  } catch (const std::system_error& error) {
    stop();
    fail(ErrorKind::device, "cpu: cannot start {} threads: {}", size, error.what());
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  stopping_ = true;
  ++wake_ups_;
  wake_ups_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::run(int64_t tasks, Function function, const void* argument) {
  if (tasks <= 1 || workers_.empty()) {
    for (int64_t task = 0; task < tasks; ++task) function(argument, task, 0);
    return;
  }
  function_ = function;
  argument_ = argument;
  tasks_ = tasks;
  unfinished_.store(tasks, std::memory_order_relaxed);
  for (int thread = 0; thread < size_; ++thread) {
    shares_[thread].untaken.store(first_task(thread + 1) - first_task(thread),
                                  std::memory_order_release);
  }
  ++jobs_;
  if (sleepers_ > 0) {
    ++wake_ups_;
    wake_ups_.notify_all();
  }
  take_tasks(0);
  while (!spin_briefly([&] { return unfinished_.load(std::memory_order_acquire) == 0; })) {
    std::this_thread::yield();
  }
}

void ThreadPool::take_tasks(int thread) {
  int64_t done = 0;
  for (int step = 0; step < size_; ++step) {
    const int owner = (thread + step) % size_;
    std::atomic<int64_t>& untaken = shares_[owner].untaken;
    if (untaken.load(std::memory_order_relaxed) <= 0) continue;
    // A count that was at or below zero is no task; the next job overwrites the deficit.
    for (int64_t left = untaken--; left > 0; left = untaken--, ++done)
      function_(argument_, first_task(owner + 1) - left, thread);
  }
  if (done > 0) unfinished_.fetch_sub(done, std::memory_order_release);
}

void ThreadPool::work(int thread) {
  auto last_job = std::chrono::steady_clock::now();
  uint64_t jobs_seen = 0;
  while (!stopping_) {
    if (spin_briefly([&] { return jobs_.load(std::memory_order_relaxed) != jobs_seen; })) {
      jobs_seen = jobs_;
      take_tasks(thread);
      last_job = std::chrono::steady_clock::now();
    } else if (std::chrono::steady_clock::now() - last_job < kSpinTime) {
      std::this_thread::yield();
    } else {
      const uint32_t seen = wake_ups_;
      ++sleepers_;
      if (jobs_ == jobs_seen && !stopping_) wake_ups_.wait(seen);
      --sleepers_;
      last_job = std::chrono::steady_clock::now();
    }
  }
}

}  // namespace melisma::cpu
