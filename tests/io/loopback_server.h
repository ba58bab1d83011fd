#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "core/descriptor.h"

namespace melisma::test {

struct Request {
  std::string method;
  std::string path;
  std::string text;  ///< The request line and the headers.

  /// Empty if there is none.
  std::string header(const std::string& name) const;
};

/// An HTTP server on 127.0.0.1 that answers one request for each connection, in turn.
class LoopbackServer {
 public:
  /// `respond` gives the reply's raw bytes.
  explicit LoopbackServer(std::function<std::string(const Request&)> respond);
  ~LoopbackServer();

  const std::string& url() const { return url_; }
  /// Those since the last call.
  std::vector<Request> take_requests();

 private:
  void serve();

  std::function<std::string(const Request&)> respond_;
  Descriptor listener_;
  std::string url_;
  std::mutex mutex_;
  std::vector<Request> requests_;
  std::atomic<bool> is_stopping_ = false;
  std::thread thread_;
};

/// The head of a reply. Each of `headers` ends in CRLF.
std::string http_head(int status, const std::string& headers = "", size_t content_length = 0);

}  // namespace melisma::test
