#include "sockets.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <memory>
#include <system_error>
#include <vector>

#include "core/fail.h"

namespace melisma::serve {

// Having delegated, it runs the destructor if it throws.
Listener::Listener(const std::string& host, int port) : Listener() {
  const auto fail_with = [&](const std::string& cause) {
    fail(ErrorKind::network, "cannot listen on {}, port {}: {}", host, port, cause);
  };
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found)) {
    fail_with(gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> address(found, freeaddrinfo);

  socket = ::socket(address->ai_family, SOCK_STREAM, 0);
  const int on = 1;  // A restart need not wait for the last run's connections to time out.
  if (socket < 0 || setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(socket, address->ai_addr, address->ai_addrlen) != 0 || listen(socket, SOMAXCONN) != 0 ||
      getsockname(socket, address->ai_addr, &address->ai_addrlen) != 0) {
    fail_with(std::generic_category().message(errno));
  }

  char number[NI_MAXHOST];
  char service[NI_MAXSERV];
  if (const int error = getnameinfo(address->ai_addr, address->ai_addrlen, number, sizeof number,
                                    service, sizeof service, NI_NUMERICHOST | NI_NUMERICSERV)) {
    fail_with(gai_strerror(error));
  }
  const std::string_view bound(number);
  is_loopback = bound.starts_with("127.") || bound == "::1";
  authority = address->ai_family == AF_INET6 ? fmt::format("[{}]:{}", bound, service)
                                             : fmt::format("{}:{}", bound, service);
}

Listener::~Listener() {
  if (socket >= 0) close(socket);
}

void linger(int socket) {
  constexpr int kPauseMilliseconds = 1000;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(10);
  shutdown(socket, SHUT_WR);
  std::vector<char> dropped(64 << 10);
  pollfd readable{socket, POLLIN, 0};
  while (std::chrono::steady_clock::now() < deadline &&
         poll(&readable, 1, kPauseMilliseconds) > 0) {
    if (recv(socket, dropped.data(), dropped.size(), MSG_DONTWAIT) <= 0) return;
  }
}

void send_at_once(int socket) {
  const int on = 1;
  setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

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
