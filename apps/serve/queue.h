#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>

namespace melisma::serve {

/// Counts the requests for transcripts that have been accepted, and refuses those too many. Only
/// requests at work hold one of its places; uploads do not.
class Queue {
 public:
  /// One accepted request, from its head until its response has been sent.
  class Ticket {
   public:
    /// Throws ApiError if the queue is closed, or is full, which spares the client its upload.
    explicit Ticket(Queue& queue);
    Ticket(const Ticket&) = delete;
    ~Ticket();

    /// Takes a place, once the upload is whole. Throws ApiError if there is none.
    void enter();
    /// Makes room once the work is over, so that a client who has its answer finds the place free.
    void leave();

   private:
    void move_to(int* count);

    Queue& queue_;
    int* count_ = nullptr;  // The one of the queue's that includes this ticket.
  };

  explicit Queue(int capacity) : capacity_(capacity) {}

  int uploads() const;
  int length() const;
  /// Uploading, at work, or being answered.
  int unfinished() const;
  /// Throws ApiError if it is closed.
  void require_open() const;
  /// Throws ApiError once draining has run out of time.
  void require_time_left() const;
  void close();
  bool is_closed() const { return is_closed_; }
  /// Waits at most this long for there to be no tickets, and returns how many there still were.
  /// Those at work then have a moment to tell their clients.
  int drain(std::chrono::seconds patience);

 private:
  void require_place() const;

  const int capacity_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  int uploading_ = 0;
  int working_ = 0;
  int answering_ = 0;
  std::atomic<bool> is_closed_ = false;
  std::atomic<bool> is_out_of_time_ = false;
};

}  // namespace melisma::serve
