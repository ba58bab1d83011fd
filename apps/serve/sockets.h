// What the server does with sockets that libmicrohttpd does not.
#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <string>
#include <thread>

namespace melisma::serve {

/// A listening socket.
class Listener {
 public:
  /// Port 0 is any free one. Throws if the address cannot be had.
  Listener(const std::string& host, int port);
  Listener(const Listener&) = delete;
  ~Listener();

  int socket = -1;
  std::string authority;  ///< Its address and port, as a URL has them.
  bool is_loopback = false;

 private:
  Listener() = default;
};

/// Closing a socket while its client still uploads resets the connection, and the client may lose
/// the response that says why. So the rest is read and dropped for a while.
void linger(int socket);
/// Has a short message sent without waiting for more.
void send_at_once(int socket);

/// Shuts down sockets whose requests make no progress. libmicrohttpd's own timeout is put off by
/// any byte, so alone it would let a client trickle its headers for ever.
class Watchdog {
 public:
  explicit Watchdog(std::chrono::seconds patience);
  ~Watchdog();

  /// The socket has the whole patience from now. It must be forgotten before it is closed.
  void restart(int socket);
  void forget(int socket);

 private:
  using Clock = std::chrono::steady_clock;

  void watch();

  const std::chrono::seconds patience_;
  std::mutex mutex_;
  std::condition_variable stopped_;
  bool is_stopping_ = false;
  std::map<int, Clock::time_point> deadlines_;
  std::thread watcher_;
};

}  // namespace melisma::serve
