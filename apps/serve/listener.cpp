#include "listener.h"

#include <netdb.h>
#include <sys/socket.h>

#include <memory>

#include "core/fail.h"

namespace melisma::serve {

Listener::Listener(const std::string& host, int port) {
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

  socket = io::Descriptor(::socket(address->ai_family, SOCK_STREAM, 0));
  const int on = 1;  // A restart need not wait for the last run's connections to time out.
  if (!socket.is_open() ||
      setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(socket.get(), address->ai_addr, address->ai_addrlen) != 0 ||
      listen(socket.get(), SOMAXCONN) != 0 ||
      getsockname(socket.get(), address->ai_addr, &address->ai_addrlen) != 0) {
    fail_with(io::system_error_text());
  }

  char number[NI_MAXHOST];
  char service[NI_MAXSERV];
  if (const int error = getnameinfo(address->ai_addr, address->ai_addrlen, number, sizeof number,
                                    service, sizeof service, NI_NUMERICHOST | NI_NUMERICSERV)) {
    fail_with(gai_strerror(error));
  }
  const std::string_view bound(number);
  is_loopback = bound.starts_with("127.") || bound == "::1";
  url = address->ai_family == AF_INET6 ? fmt::format("http://[{}]:{}", bound, service)
                                       : fmt::format("http://{}:{}", bound, service);
}

}  // namespace melisma::serve
