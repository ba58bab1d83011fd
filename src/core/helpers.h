#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

namespace melisma {

/// Threads that begin tasks in the order given. One is started only when all are busy, and is then
/// kept: the system may leave a new thread on its maker's core for longer than a task takes.
class Helpers {
 public:
  explicit Helpers(size_t most) : most_(most) {}
  Helpers(const Helpers&) = delete;

  /// Finishes every task first, so it must be destroyed before what they use.
  ~Helpers() {
    {
      const std::lock_guard lock(mutex_);
      is_closing_ = true;
    }
    changed_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  /// For one thread at a time.
  template <class Work>
  auto start(Work work) {
    std::packaged_task<std::invoke_result_t<Work&>()> task(std::move(work));
    auto result = task.get_future();
    std::unique_lock lock(mutex_);
    if (tasks_.size() >= idle_ && threads_.size() < most_)
      threads_.emplace_back([this] { serve(); });
    tasks_.emplace_back(std::move(task));
    lock.unlock();
    changed_.notify_one();
    return result;
  }

 private:
  void serve() {
    while (true) {
      std::unique_lock lock(mutex_);
      ++idle_;
      changed_.wait(lock, [this] { return is_closing_ || !tasks_.empty(); });
      --idle_;
      if (tasks_.empty()) return;
      std::packaged_task<void()> task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      task();
    }
  }

  size_t most_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::packaged_task<void()>> tasks_;
  size_t idle_ = 0;
  bool is_closing_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace melisma
