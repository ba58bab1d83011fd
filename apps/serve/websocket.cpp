#include "websocket.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <poll.h>
#include <strings.h>
#include <sys/socket.h>
#include <wslay/wslay.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "../flags.h"
#include "api_error.h"

namespace melisma::serve {
namespace {

const uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const uint8_t*>(text.data());
}

/// RFC 6455, section 4.2.2.
std::string answer_to(const std::string& key) {
  const std::string salted = key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  std::array<uint8_t, SHA_DIGEST_LENGTH> digest{};
  SHA1(bytes_of(salted), salted.size(), digest.data());
  std::array<uint8_t, 2 * SHA_DIGEST_LENGTH> text{};
  return {text.begin(), text.begin() + EVP_EncodeBlock(text.data(), digest.data(), digest.size())};
}

}  // namespace

Response accept_websocket(const Head& head, std::string_view protocol) {
  const std::string key = head.header("Sec-WebSocket-Key");
  if (head.method != "GET" || strcasecmp(head.header("Upgrade").c_str(), "websocket") != 0 ||
      head.header("Sec-WebSocket-Version") != "13" || from_base64(key).value_or("").size() != 16) {
    throw ApiError(400, head.path + " takes a WebSocket of version 13", {}, "websocket_required");
  }
  Headers headers = {{"Upgrade", "websocket"}, {"Sec-WebSocket-Accept", answer_to(key)}};
  if (std::ranges::count(cli::split_list(head.header("Sec-WebSocket-Protocol")), protocol) > 0)
    headers.emplace_back("Sec-WebSocket-Protocol", protocol);
  return {.status = 101, .content_type = {}, .headers = std::move(headers)};
}

std::optional<std::string> from_base64(std::string_view text) {
  const size_t padding = text.size() - std::min(text.size(), text.find('='));
  if (text.size() % 4 != 0 || padding > 2 || (padding == 2 && text.back() != '=')) return {};
  std::string bytes(text.size() / 4 * 3, '\0');
  const int count = EVP_DecodeBlock(reinterpret_cast<uint8_t*>(bytes.data()), bytes_of(text),
                                    static_cast<int>(text.size()));
  if (count != std::ssize(bytes)) return {};
  bytes.resize(bytes.size() - padding);
  return bytes;
}

struct WebSocket::Callbacks {
  static ssize_t result_of(wslay_event_context* context, ssize_t count, bool must_wait) {
    if (count > 0) return count;
    wslay_event_set_error(context, must_wait ? WSLAY_ERR_WOULDBLOCK : WSLAY_ERR_CALLBACK_FAILURE);
    return -1;
  }

  static bool must_wait(ssize_t count) { return count < 0 && (errno == EAGAIN || errno == EINTR); }

  static ssize_t read(wslay_event_context* context, uint8_t* bytes, size_t size, int /*flags*/,
                      void* opaque) {
    WebSocket& self = *static_cast<WebSocket*>(opaque);
    if (!self.messages_.empty() || self.reads_left_-- <= 0) return result_of(context, -1, true);
    if (!self.early_.empty()) {
      const size_t count = self.early_.copy(reinterpret_cast<char*>(bytes), size);
      self.early_.erase(0, count);
      return static_cast<ssize_t>(count);
    }
    const ssize_t count = recv(self.socket_, bytes, size, MSG_DONTWAIT);
    return result_of(context, count, must_wait(count));
  }

  static ssize_t write(wslay_event_context* context, const uint8_t* bytes, size_t size,
                       int /*flags*/, void* opaque) {
    const ssize_t count =
        ::send(static_cast<WebSocket*>(opaque)->socket_, bytes, size, MSG_DONTWAIT);
    return result_of(context, count, must_wait(count));
  }

  static void take(wslay_event_context* /*context*/, const wslay_event_on_msg_recv_arg* message,
                   void* opaque) {
    WebSocket& self = *static_cast<WebSocket*>(opaque);
    self.last_heard_ = Clock::now();
    if (wslay_is_ctrl_frame(message->opcode)) return;
    try {
      self.messages_.emplace_back(message->msg, message->msg + message->msg_length);
    } catch (const std::bad_alloc&) {
      self.has_failed_ = true;
    }
  }
};

WebSocket::WebSocket(int socket, std::string_view early) : socket_(socket), early_(early) {
  wslay_event_callbacks callbacks{};
  callbacks.recv_callback = Callbacks::read;
  callbacks.send_callback = Callbacks::write;
  callbacks.on_msg_recv_callback = Callbacks::take;
  if (wslay_event_context_server_init(&context_, &callbacks, this) != 0) throw std::bad_alloc();
  wslay_event_config_set_max_recv_msg_length(context_, kMaxMessageBytes);
}

WebSocket::~WebSocket() { wslay_event_context_free(context_); }

bool WebSocket::is_open() const { return !has_failed_ && wslay_event_want_read(context_) != 0; }

void WebSocket::transmit() {
  constexpr size_t kMaxUnsentMessages = 10'000;  // The answer to an empty ping has no bytes.
  has_failed_ = has_failed_ || wslay_event_send(context_) != 0 ||
                wslay_event_get_queued_msg_length(context_) > kMaxUnsentBytes ||
                wslay_event_get_queued_msg_count(context_) > kMaxUnsentMessages;
}

std::optional<std::string> WebSocket::receive(std::chrono::milliseconds patience) {
  if (messages_.empty() && is_open()) {
    pollfd readable{socket_, POLLIN, 0};
    if (early_.empty()) poll(&readable, 1, static_cast<int>(patience.count()));
    reads_left_ = 64;
    has_failed_ |= wslay_event_recv(context_) != 0;
  }
  transmit();
  if (messages_.empty()) return {};
  std::string message = std::move(messages_.front());
  messages_.pop_front();
  return message;
}

void WebSocket::send(std::string_view text) {
  const wslay_event_msg message{WSLAY_TEXT_FRAME, bytes_of(text), text.size()};
  if (is_open()) has_failed_ = wslay_event_queue_msg(context_, &message) != 0;
  transmit();
}

void WebSocket::close(uint16_t status) {
  wslay_event_queue_close(context_, status, nullptr, 0);
  const Clock::time_point deadline = Clock::now() + std::chrono::seconds(1);
  do {
    receive(std::chrono::milliseconds(50));
  } while (is_open() && Clock::now() < deadline);
}

}  // namespace melisma::serve
