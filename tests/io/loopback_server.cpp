#include "io/loopback_server.h"

#include <fmt/format.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <sstream>

namespace melisma::test {

std::string Request::header(const std::string& name) const {
  const size_t line = text.find("\r\n" + name + ": ");
  if (line == std::string::npos) return {};
  const size_t start = line + name.size() + 4;
  return text.substr(start, text.find('\r', start) - start);
}

LoopbackServer::LoopbackServer(std::function<std::string(const Request&)> respond)
    : respond_(std::move(respond)), listener_(socket(AF_INET, SOCK_STREAM, 0)) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(listener_.get(), generic, size) != 0 || ::listen(listener_.get(), 16) != 0 ||
      getsockname(listener_.get(), generic, &size) != 0) {
    throw std::system_error(errno, std::generic_category());
  }
  url_ = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
  thread_ = std::thread([this] { serve(); });
}

LoopbackServer::~LoopbackServer() {
  is_stopping_ = true;
  thread_.join();
}

std::vector<Request> LoopbackServer::take_requests() {
  const std::lock_guard lock(mutex_);
  return std::exchange(requests_, {});
}

void LoopbackServer::serve() {
  while (!is_stopping_) {
    // On macOS nothing that the destructor could do to the socket would end a wait in accept.
    pollfd waiting{listener_.get(), POLLIN, 0};
    if (poll(&waiting, 1, 10) <= 0) continue;
    const Descriptor client(accept(listener_.get(), nullptr, nullptr));
    if (!client.is_open()) return;
    Request request;
    for (char byte = 0; !request.text.ends_with("\r\n\r\n") && read(client.get(), &byte, 1) == 1;) {
      request.text += byte;
    }
    std::istringstream(request.text) >> request.method >> request.path;
    {
      const std::lock_guard lock(mutex_);
      requests_.push_back(request);
    }
    const std::string reply = respond_(request);
    send(client.get(), reply.data(), reply.size(), MSG_NOSIGNAL);
  }
}

std::string http_head(int status, const std::string& headers, size_t content_length) {
  return fmt::format("HTTP/1.1 {} -\r\nConnection: close\r\nContent-Length: {}\r\n{}\r\n", status,
                     content_length, headers);
}

}  // namespace melisma::test
