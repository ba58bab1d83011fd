// The server's side of a WebSocket. Nothing else sees wslay.
#pragma once

#include <chrono>
#include <deque>
#include <optional>
#include <string>

#include "http.h"

struct wslay_event_context;

namespace melisma::serve {

/// Status 101, or ApiError unless the head asks for a WebSocket. It agrees to `protocol` if the
/// client offers that.
Response accept_websocket(const Head& head, std::string_view protocol);

/// Strict base64, with its padding. Nothing for other text.
std::optional<std::string> from_base64(std::string_view text);

/// No call waits longer than it is told to.
class WebSocket {
 public:
  using Clock = std::chrono::steady_clock;

  /// A longer message ends the connection, with the status that says so.
  static constexpr size_t kMaxMessageBytes = 15 << 20;
  /// A client that leaves more than this unread is dropped.
  static constexpr size_t kMaxUnsentBytes = 1 << 20;

  /// `early` is what was read along with the head. The socket stays the caller's.
  WebSocket(int socket, std::string_view early);
  WebSocket(const WebSocket&) = delete;
  ~WebSocket();

  bool is_open() const;
  /// When the latest message or ping was whole.
  Clock::time_point last_heard() const { return last_heard_; }

  /// Sends what it can, and gives the next message if it comes in time.
  std::optional<std::string> receive(std::chrono::milliseconds patience);
  void send(std::string_view text);
  /// Says goodbye, and waits a moment for the client to.
  void close(uint16_t status);

 private:
  struct Callbacks;

  void transmit();

  const int socket_;
  std::string early_;
  wslay_event_context* context_ = nullptr;
  std::deque<std::string> messages_;
  int reads_left_ = 0;  // So that a client who never stops sending cannot hold up a call.
  bool has_failed_ = false;
  Clock::time_point last_heard_ = Clock::now();
};

}  // namespace melisma::serve
