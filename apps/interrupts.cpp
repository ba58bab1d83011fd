#include "interrupts.h"

#include <pthread.h>

#include <cstdlib>

namespace melisma::cli {
namespace {

constexpr int kStopWatching = SIGUSR2;

bool is_ignored(int signal) {
  struct sigaction action {};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

}  // namespace

Interrupts::Interrupts(const Console& console) {
  sigemptyset(&signals_);
  for (const int signal : {SIGINT, SIGTERM, kStopWatching}) sigaddset(&signals_, signal);
  if (!is_ignored(SIGHUP)) sigaddset(&signals_, SIGHUP);  // It is under nohup.
  pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  watcher_ = std::thread([this, &console] { watch(console); });
}

Interrupts::~Interrupts() {
  pthread_kill(watcher_.native_handle(), kStopWatching);
  watcher_.join();
  pthread_sigmask(SIG_UNBLOCK, &signals_, nullptr);
}

std::shared_lock<std::shared_mutex> Interrupts::postpone() {
  const std::lock_guard turn(turnstile_);
  return std::shared_lock(writing_);
}

std::future<void> Interrupts::intercept() {
  std::future<void> arrival = intercepted_.get_future();
  is_intercepting_ = true;
  return arrival;
}

void Interrupts::watch(const Console& console) {
  int signal = 0;
  sigwait(&signals_, &signal);
  if (signal != kStopWatching && is_intercepting_) {
    intercepted_.set_value();
    sigwait(&signals_, &signal);
  }
  if (signal == kStopWatching) return;

  // From here a second signal ends the process at once, should a disk hang.
  std::signal(signal, SIG_DFL);
  pthread_sigmask(SIG_UNBLOCK, &signals_, nullptr);
  const std::lock_guard turn(turnstile_);
  const std::lock_guard no_writers(writing_);
  console.abandon_progress();
  std::raise(signal);
  std::_Exit(128 + signal);  // The first process of a container survives its own signals.
}

}  // namespace melisma::cli
