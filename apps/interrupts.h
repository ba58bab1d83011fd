#pragma once

#include <atomic>
#include <csignal>
#include <future>
#include <mutex>
#include <shared_mutex>
#include <thread>

#include "console.h"

namespace melisma::cli {

/// Makes Ctrl-C, SIGTERM and a hang-up wait for the result files that are being written, and then
/// end the process as they normally would. Nothing else needs tidying, so this is prompt even while
/// a model loads or a read waits on a pipe. Make it before any other thread starts.
class Interrupts {
 public:
  explicit Interrupts(const Console& console);
  ~Interrupts();

  /// Signals wait while the lock is held. After a signal, this never returns.
  [[nodiscard]] std::shared_lock<std::shared_mutex> postpone();
  /// From here on the first signal only makes the result ready, and it takes a second to end the
  /// process. For one call.
  [[nodiscard]] std::future<void> intercept();

 private:
  void watch(const Console& console);

  sigset_t signals_{};
  std::mutex turnstile_;  // Keeps a stream of new writers from starving the watcher.
  std::shared_mutex writing_;
  std::promise<void> intercepted_;
  std::atomic<bool> is_intercepting_ = false;
  std::thread watcher_;
};

}  // namespace melisma::cli
