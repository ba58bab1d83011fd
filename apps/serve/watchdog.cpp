#include "watchdog.h"

#include <sys/socket.h>

namespace melisma::serve {

Watchdog::Watchdog(std::chrono::seconds patience)
    : patience_(patience), watcher_([this] { watch(); }) {}

Watchdog::~Watchdog() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  stopped_.notify_one();
  watcher_.join();
}

void Watchdog::restart(int socket) {
  const std::lock_guard lock(mutex_);
  deadlines_[socket] = Clock::now() + patience_;
}

void Watchdog::forget(int socket) {
  const std::lock_guard lock(mutex_);
  deadlines_.erase(socket);
}

void Watchdog::watch() {
  std::unique_lock lock(mutex_);
  while (!stopped_.wait_for(lock, std::chrono::seconds(1), [&] { return is_stopping_; })) {
    const Clock::time_point now = Clock::now();
    for (const auto& [socket, deadline] : deadlines_) {
      if (deadline < now) shutdown(socket, SHUT_RDWR);
    }
  }
}

}  // namespace melisma::serve
