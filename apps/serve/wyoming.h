#pragma once

#include <atomic>
#include <thread>

#include "service.h"

namespace melisma::serve {

/// Answers Home Assistant's Wyoming protocol, with a thread for each connection.
class WyomingServer {
 public:
  WyomingServer(const Listener& listener, Service& service);
  WyomingServer(const WyomingServer&) = delete;
  /// Closes every connection.
  ~WyomingServer();

 private:
  void accept_connections(int listener, Service& service) const;

  std::atomic<bool> is_stopping_ = false;
  std::thread acceptor_;
};

}  // namespace melisma::serve
