// HTTP, with a thread for each connection. Nothing else sees libmicrohttpd.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sockets.h"

struct MHD_Connection;
struct MHD_Daemon;

namespace melisma::serve {

using Headers = std::vector<std::pair<std::string, std::string>>;

struct Response {
  int status = 200;
  std::string content_type;
  std::string body = {};
  Headers headers = {};
  /// The body goes on with what Exchange::more gives.
  bool is_stream = false;
};

/// A request's line and headers, and its connection.
class Head {
 public:
  Head(MHD_Connection* connection, std::string method, std::string path)
      : method(std::move(method)), path(std::move(path)), connection_(connection) {}

  /// Empty if there is none.
  std::string header(const char* name) const;
  /// 0 for a body that comes in chunks.
  uint64_t content_length() const;
  /// Whether the client has closed the connection, or its own half of it. Does not wait.
  bool has_hung_up() const;

  const std::string method;
  const std::string path;  ///< Unescaped, and without the query.

 private:
  MHD_Connection* connection_;
};

/// One request, from its head until its response is sent or its connection ends. All of that is on
/// the connection's thread, so these may block. If one throws, that is reported, and
/// answered with a bare 500 unless a stream has begun.
class Exchange {
 public:
  virtual ~Exchange() = default;

  /// If not, the response is sent without waiting for the body.
  virtual bool wants_body() const = 0;
  /// A response ends the exchange and its connection, without waiting for the rest of the body.
  virtual std::optional<Response> receive(std::string_view bytes) = 0;
  virtual Response respond() = 0;
  /// The next piece of a stream; empty at its end.
  virtual std::string more() = 0;
  /// After status 101, has the connection until it returns. `early` has been read from it already.
  virtual void take_over(int /*socket*/, std::string_view /*early*/) {}
};

class HttpServer {
 public:
  struct Handlers {
    /// The head outlives the exchange.
    std::function<std::unique_ptr<Exchange>(const Head&)> open;
    /// Added to whatever response a request gets.
    std::function<Headers(const Head&)> common_headers;
    /// Is called while an exception from one of the above, or from an exchange, is being handled.
    std::function<void()> report_exception;
  };

  struct Options {
    int max_connections;
    /// A client that sends or takes nothing for this long, when it is its turn, is dropped.
    /// A head counts only when it is whole.
    int idle_seconds;
  };

  HttpServer(const Listener& listener, const Options& options, Handlers handlers);
  HttpServer(const HttpServer&) = delete;
  /// Closes every connection.
  ~HttpServer();

 private:
  struct Callbacks;

  Options options_;
  Handlers handlers_;
  Watchdog watchdog_;
  MHD_Daemon* daemon_ = nullptr;
};

}  // namespace melisma::serve
