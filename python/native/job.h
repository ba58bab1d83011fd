// Long work runs on a thread of its own that never touches Python. The calling thread only waits
// for its messages, so it holds no GIL and is free to answer signals whatever the work is stuck in.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "bindings.h"

namespace melisma::python {

/// Makes a Python value out of C++ ones. Any thread may hold it; calling it needs the GIL.
using Deferred = std::function<nb::object()>;

/// The way from a job's thread to Python.
class Channel : public std::enable_shared_from_this<Channel> {
 public:
  /// `kind` is a literal.
  void send(const char* kind, Deferred value);
  /// Sends messages of the kind "warning".
  WarningHandler warning_handler();

  std::atomic<bool> cancelled = false;

 private:
  friend class Job;

  /// Returns whether the work has ended, which it waits a moment for.
  bool finishes_soon();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::pair<const char*, Deferred>> messages_;
  std::atomic<bool> finished_ = false;
};

class Job {
 public:
  /// `borrowed` owns memory that `work` reads, and is held until the work has ended.
  explicit Job(std::function<Deferred(Channel&)> work, nb::object borrowed = {});
  Job(const Job&) = delete;
  /// Cancels the work. A thread that is slow to stop is joined later, at the latest at exit.
  ~Job();

  /// Waits for the next (kind, value). The last is of the kind "result", unless the work threw,
  /// which this then does. It also raises what a signal's handler raises.
  nb::tuple next();
  void cancel() { channel_->cancelled = true; }

  /// Cancels every job and waits for it, so that none runs while the libraries shut down. For when
  /// Python has ended, which leaves the jobs of its daemon threads as they are.
  static void join_all();

 private:
  static void join_finished();

  std::shared_ptr<Channel> channel_ = std::make_shared<Channel>();
  nb::object borrowed_;
};

}  // namespace melisma::python
