#include "queue.h"

#include <fmt/format.h>

#include <utility>

#include "api_error.h"

namespace melisma::serve {

Queue::Ticket::Ticket(Queue& queue) : queue_(queue) {
  const std::lock_guard lock(queue.mutex_);
  queue.require_open();
  if (queue.length_ >= queue.capacity_) {
    throw ApiError(429, fmt::format("the queue is at its limit of {}; try again", queue.capacity_),
                   {}, "queue_full");
  }
  ++queue.length_;
  ++queue.tickets_;
}

Queue::Ticket::~Ticket() {
  leave();
  const std::lock_guard lock(queue_.mutex_);
  if (--queue_.tickets_ == 0) queue_.emptied_.notify_all();
}

void Queue::Ticket::leave() {
  const std::lock_guard lock(queue_.mutex_);
  if (!std::exchange(has_left_, true)) --queue_.length_;
}

int Queue::length() const {
  const std::lock_guard lock(mutex_);
  return length_;
}

void Queue::require_open() const {
  if (is_closed_) throw ApiError(503, "the server is shutting down", {}, "shutting_down");
}

void Queue::close() { is_closed_ = true; }

void Queue::drain() {
  std::unique_lock lock(mutex_);
  emptied_.wait(lock, [&] { return tickets_ == 0; });
}

}  // namespace melisma::serve
