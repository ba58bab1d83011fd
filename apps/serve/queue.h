#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

namespace melisma::serve {

/// Counts the requests for transcripts that have been accepted, and refuses those too many.
class Queue {
 public:
  /// One accepted request, until its response has been sent.
  class Ticket {
   public:
    /// Throws ApiError if the queue is full or closed.
    explicit Ticket(Queue& queue);
    Ticket(const Ticket&) = delete;
    ~Ticket();

    /// Makes room once the work is over, so that a client who has its answer finds the place free.
    void leave();

   private:
    Queue& queue_;
    bool has_left_ = false;
  };

  explicit Queue(int capacity) : capacity_(capacity) {}

  int length() const;
  /// Throws ApiError if it is closed.
  void require_open() const;
  void close();
  /// Waits until there are no tickets.
  void drain();

 private:
  const int capacity_;
  mutable std::mutex mutex_;
  std::condition_variable emptied_;
  int length_ = 0;
  int tickets_ = 0;
  std::atomic<bool> is_closed_ = false;
};

}  // namespace melisma::serve
