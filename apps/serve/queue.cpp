#include "queue.h"

#include <fmt/format.h>

#include "api_error.h"

namespace melisma::serve {
namespace {

constexpr std::chrono::seconds kFarewellTime(3);

ApiError shutting_down() { return {503, "the server is shutting down", {}, "shutting_down"}; }

}  // namespace

Queue::Ticket::Ticket(Queue& queue) : queue_(queue) {
  const std::lock_guard lock(queue.mutex_);
  queue.require_open();
  queue.require_place();
  move_to(&queue.uploading_);
}

Queue::Ticket::~Ticket() {
  const std::lock_guard lock(queue_.mutex_);
  move_to(nullptr);
  queue_.changed_.notify_all();
}

void Queue::Ticket::enter() {
  const std::lock_guard lock(queue_.mutex_);
  queue_.require_place();
  move_to(&queue_.working_);
}

void Queue::Ticket::leave() {
  const std::lock_guard lock(queue_.mutex_);
  move_to(&queue_.answering_);
}

void Queue::Ticket::move_to(int* count) {
  if (count_) --*count_;
  count_ = count;
  if (count_) ++*count_;
}

int Queue::uploads() const {
  const std::lock_guard lock(mutex_);
  return uploading_;
}

int Queue::length() const {
  const std::lock_guard lock(mutex_);
  return working_;
}

int Queue::unfinished() const {
  const std::lock_guard lock(mutex_);
  return uploading_ + working_ + answering_;
}

void Queue::require_place() const {
  if (working_ < capacity_) return;
  throw ApiError(429, fmt::format("the queue is at its limit of {}; try again", capacity_), {},
                 "queue_full");
}

void Queue::require_open() const {
  if (is_closed_) throw shutting_down();
}

void Queue::require_time_left() const {
  if (is_out_of_time_) throw shutting_down();
}

void Queue::close() { is_closed_ = true; }

int Queue::drain(std::chrono::seconds patience) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, patience, [&] { return uploading_ + working_ + answering_ == 0; });
  const int left = uploading_ + working_ + answering_;
  is_out_of_time_ = true;
  changed_.wait_for(lock, kFarewellTime, [&] { return working_ + answering_ == 0; });
  return left;
}

}  // namespace melisma::serve
