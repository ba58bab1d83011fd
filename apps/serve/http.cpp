#include "http.h"

#include <microhttpd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "core/fail.h"

namespace melisma::serve {
namespace {

constexpr size_t kStreamBlockBytes = 32 << 10;
/// For the headers and the read buffer, so also the size of the pieces of an upload.
constexpr size_t kConnectionBytes = 64 << 10;
/// Its socket, a spilled upload, and two readers of that.
constexpr rlim_t kFilesPerConnection = 4;
/// Takes no memory to send.
constexpr std::string_view kBareFailure =
    "HTTP/1.1 500 Internal Server Error\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";

int socket_of(MHD_Connection* connection) {
  return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

/// libmicrohttpd sends no response while a body is arriving, so this writes one itself. It is
/// short, and fits the socket's buffer. The connection must then be closed.
void interrupt(int socket, const Response& response) {
  std::string text =
      fmt::format("HTTP/1.1 {} {}\r\nConnection: close\r\nContent-Length: {}\r\n", response.status,
                  MHD_get_reason_phrase_for(response.status), response.body.size());
  for (const auto& [name, value] : response.headers) text += fmt::format("{}: {}\r\n", name, value);
  text += "\r\n" + response.body;
  if (send(socket, text.data(), text.size(), MSG_DONTWAIT) > 0) linger(socket);
}

/// The usual limit, 1024 or 256, is soon reached. Where it cannot be raised, it stays.
void allow_open_files(rlim_t count) {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = std::clamp(count, limit.rlim_cur, limit.rlim_max);
  setrlimit(RLIMIT_NOFILE, &limit);
}

/// What is kept between the callbacks about one request.
struct Call {
  /// With every header that goes out.
  Response completed(Response response) const {
    Headers& headers = response.headers;
    if (!response.content_type.empty()) headers.emplace_back("Content-Type", response.content_type);
    headers.emplace_back("X-Content-Type-Options", "nosniff");
    for (auto& header : handlers.common_headers(head)) headers.push_back(std::move(header));
    return response;
  }

  const HttpServer::Handlers& handlers;
  Head head;
  std::unique_ptr<Exchange> exchange = {};
  bool has_unread_body = false;
  std::string unsent = {};  ///< Of a stream.
};

ssize_t read_stream(void* opaque, uint64_t /*position*/, char* bytes, size_t size) {
  Call& call = *static_cast<Call*>(opaque);
  try {
    if (call.unsent.empty()) call.unsent = call.exchange->more();
  } catch (...) {
    call.handlers.report_exception();
    return MHD_CONTENT_READER_END_WITH_ERROR;
  }
  if (call.unsent.empty()) return MHD_CONTENT_READER_END_OF_STREAM;
  const size_t count = call.unsent.copy(bytes, size);
  call.unsent.erase(0, count);
  return static_cast<ssize_t>(count);
}

void hand_over(void* opaque, MHD_Connection* /*connection*/, void* /*state*/, const char* early,
               size_t size, MHD_socket socket, MHD_UpgradeResponseHandle* handle) {
  Call& call = *static_cast<Call*>(opaque);
  try {
    send_at_once(socket);
    call.exchange->take_over(socket, {early, size});
  } catch (...) {
    call.handlers.report_exception();
  }
  MHD_upgrade_action(handle, MHD_UPGRADE_ACTION_CLOSE);
}

MHD_Response* make_response(Response& response, Call& call) {
  if (response.status == MHD_HTTP_SWITCHING_PROTOCOLS)
    return MHD_create_response_for_upgrade(hand_over, &call);
  if (response.is_stream) {
    call.unsent = response.body;
    return MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, kStreamBlockBytes, read_stream,
                                             &call, nullptr);
  }
  return MHD_create_response_from_buffer(response.body.size(), response.body.data(),
                                         MHD_RESPMEM_MUST_COPY);
}

MHD_Result respond(MHD_Connection* connection, Call& call, int idle_seconds) {
  // The time that the work takes is not the client's idleness.
  MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
  Response response = call.completed(call.exchange->respond());
  MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT,
                            static_cast<unsigned>(idle_seconds));

  const std::unique_ptr<MHD_Response, decltype(&MHD_destroy_response)> made(
      make_response(response, call), MHD_destroy_response);
  if (!made) throw std::bad_alloc();
  for (const auto& [name, value] : response.headers) {
    MHD_add_response_header(made.get(), name.c_str(), value.c_str());
  }
  return MHD_queue_response(connection, response.status, made.get());
}

}  // namespace

std::string Head::header(const char* name) const {
  const char* value = MHD_lookup_connection_value(connection_, MHD_HEADER_KIND, name);
  return value ? value : "";
}

uint64_t Head::content_length() const {
  return std::strtoull(header("Content-Length").c_str(), nullptr, 10);
}

bool Head::has_hung_up() const {
  char byte = 0;
  const ssize_t count = recv(socket_of(connection_), &byte, 1, MSG_PEEK | MSG_DONTWAIT);
  return count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR);
}

struct HttpServer::Callbacks {
  /// Called with the head, then with each piece of the body, then once with none.
  static MHD_Result advance(void* opaque, MHD_Connection* connection, const char* path,
                            const char* method, const char* /*version*/, const char* bytes,
                            size_t* size, void** state) {
    HttpServer& server = *static_cast<HttpServer*>(opaque);
    const int socket = socket_of(connection);
    try {
      server.watchdog_.restart(socket);
      auto* call = static_cast<Call*>(*state);
      if (!call) {
        *state = call = new Call{server.handlers_, {connection, method, path}};
        call->exchange = server.handlers_.open(call->head);
        call->has_unread_body =
            !call->exchange->wants_body() &&
            (call->head.content_length() > 0 || !call->head.header("Transfer-Encoding").empty());
        // A response at this point ends the connection, so the others wait for the next call.
        if (!call->has_unread_body) return MHD_YES;
      } else if (*size > 0) {
        std::optional<Response> refusal = call->exchange->receive({bytes, std::exchange(*size, 0)});
        if (!refusal) return MHD_YES;
        call->exchange.reset();
        interrupt(socket, call->completed(std::move(*refusal)));
        return MHD_NO;
      }
      server.watchdog_.forget(socket);
      return respond(connection, *call, server.options_.idle_seconds);
    } catch (...) {
      server.handlers_.report_exception();
      send(socket, kBareFailure.data(), kBareFailure.size(), MSG_DONTWAIT);
      return MHD_NO;
    }
  }

  static void complete(void* opaque, MHD_Connection* connection, void** state,
                       MHD_RequestTerminationCode how) {
    const std::unique_ptr<Call> call(static_cast<Call*>(std::exchange(*state, nullptr)));
    if (how != MHD_REQUEST_TERMINATED_COMPLETED_OK) return;
    if (call && call->has_unread_body) linger(socket_of(connection));
    await_head(*static_cast<HttpServer*>(opaque), connection);
  }

  /// The socket is closed only after this has been told, so its number is not yet another's.
  static void notice(void* opaque, MHD_Connection* connection, void** /*state*/,
                     MHD_ConnectionNotificationCode change) {
    HttpServer& server = *static_cast<HttpServer*>(opaque);
    if (change == MHD_CONNECTION_NOTIFY_STARTED) return await_head(server, connection);
    server.watchdog_.forget(socket_of(connection));
  }

  static void await_head(HttpServer& server, MHD_Connection* connection) {
    try {
      server.watchdog_.restart(socket_of(connection));
    } catch (...) {
      server.handlers_.report_exception();
    }
  }
};

HttpServer::HttpServer(const Listener& listener, const Options& options, Handlers handlers)
    : options_(options),
      handlers_(std::move(handlers)),
      watchdog_(std::chrono::seconds(options.idle_seconds)) {
  allow_open_files(kFilesPerConnection * options.max_connections);
  const int socket = dup(listener.socket);  // The daemon closes it.
  if (socket >= 0) {
    daemon_ = MHD_start_daemon(
        MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC |
            MHD_ALLOW_UPGRADE,
        0, nullptr, nullptr, Callbacks::advance, this,                                //
        MHD_OPTION_LISTEN_SOCKET, socket,                                             //
        MHD_OPTION_NOTIFY_COMPLETED, Callbacks::complete, this,                       //
        MHD_OPTION_NOTIFY_CONNECTION, Callbacks::notice, this,                        //
        MHD_OPTION_CONNECTION_LIMIT, static_cast<unsigned>(options.max_connections),  //
        MHD_OPTION_CONNECTION_TIMEOUT, static_cast<unsigned>(options.idle_seconds),   //
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, kConnectionBytes, MHD_OPTION_END);
  }
  if (!daemon_)
    fail(ErrorKind::network, "cannot start the server: {}", std::generic_category().message(errno));
}

HttpServer::~HttpServer() { MHD_stop_daemon(daemon_); }

}  // namespace melisma::serve
