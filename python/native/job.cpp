#include "job.h"

#include <map>
#include <thread>
#include <utility>

namespace melisma::python {
namespace {

/// Cancelled work that takes longer to stop is stuck on a server, or is loading a model.
constexpr auto kStopTime = std::chrono::milliseconds(200);

using Threads = std::map<std::shared_ptr<Channel>, std::thread>;

/// The threads of this process that have not been joined. The GIL guards it.
Threads& threads() {
  static Threads* current = nullptr;
  static pid_t owner = 0;
  // Never deleted: a forked child could neither join its parent's threads nor destroy them.
  if (std::exchange(owner, getpid()) != getpid()) current = new Threads;
  return *current;
}

}  // namespace

void Channel::send(const char* kind, Deferred value) {
  const std::lock_guard lock(mutex_);
  messages_.emplace_back(kind, std::move(value));
  changed_.notify_all();
}

WarningHandler Channel::warning_handler() {
  return [weak = weak_from_this()](const std::string& message) {
    if (const auto channel = weak.lock()) {
      channel->send("warning", [message] { return message_text(message.c_str()); });
    }
  };
}

bool Channel::finishes_soon() {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, kStopTime, [&] { return finished_.load(); });
}

Job::Job(std::function<Deferred(Channel&)> work, nb::object borrowed)
    : borrowed_(std::move(borrowed)) {
  join_finished();
  std::thread thread([channel = channel_, work = std::move(work)]() mutable {
    try {
      channel->send("result", work(*channel));
    } catch (...) {
      channel->send("error", [error = std::current_exception()]() -> nb::object {
        std::rethrow_exception(error);
      });
    }
    work = nullptr;  // It may be the last to hold a model, which takes time to stop.
    const std::lock_guard lock(channel->mutex_);
    channel->finished_ = true;
    channel->changed_.notify_all();
  });
  threads().emplace(channel_, std::move(thread));
}

Job::~Job() {
  if (!threads().contains(channel_)) return;  // It has been joined, or is a parent process's.
  cancel();
  {
    const ReleasedGil released;
    while (!channel_->finishes_soon() && borrowed_.is_valid()) continue;
  }
  join_finished();
}

void Job::join_finished() {
  for (auto& [channel, thread] : threads())
    if (channel->finished_) thread.join();
  std::erase_if(threads(), [](const auto& entry) { return !entry.second.joinable(); });
}

void Job::join_all() {
  for (const auto& [channel, thread] : threads()) channel->cancelled = true;
  for (const auto& [channel, thread] : threads())
    while (!channel->finishes_soon()) continue;
  join_finished();
}

nb::tuple Job::next() {
  std::pair<const char*, Deferred> message;
  while (!message.second) {
    answer_signals();
    const ReleasedGil released;
    std::unique_lock lock(channel_->mutex_);
    auto& messages = channel_->messages_;
    if (channel_->changed_.wait_for(lock, kSignalPollTime, [&] { return !messages.empty(); })) {
      message = std::move(messages.front());
      messages.pop_front();
    }
  }
  return nb::make_tuple(message.first, message.second());
}

}  // namespace melisma::python
