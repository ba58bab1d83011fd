#include "http.h"

#include <microhttpd.h>
#include <poll.h>
#include <sys/socket.h>

#include <chrono>
#include <cstdlib>

#include "core/fail.h"

namespace melisma::serve {
namespace {

constexpr size_t kStreamBlockBytes = 32 << 10;
/// For the headers and the read buffer, so also the size of the pieces of an upload.
constexpr size_t kConnectionBytes = 256 << 10;

int socket_of(MHD_Connection* connection) {
  return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

/// Closing a socket while its client still uploads resets the connection, and the client may lose
/// the response that says why. So the rest is read and dropped for a while.
void linger(int socket) {
  constexpr int kPauseMilliseconds = 1000;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(10);
  shutdown(socket, SHUT_WR);
  std::vector<char> dropped(kConnectionBytes);
  pollfd readable{socket, POLLIN, 0};
  while (std::chrono::steady_clock::now() < deadline &&
         poll(&readable, 1, kPauseMilliseconds) > 0) {
    if (recv(socket, dropped.data(), dropped.size(), MSG_DONTWAIT) <= 0) return;
  }
}

/// What is kept between the callbacks about one request.
struct Call {
  Head head;
  std::unique_ptr<Exchange> exchange = {};
  bool has_unread_body = false;
  std::string unsent = {};  ///< Of a stream.
};

ssize_t read_stream(void* opaque, uint64_t /*position*/, char* bytes, size_t size) {
  Call& call = *static_cast<Call*>(opaque);
  try {
    if (call.unsent.empty()) call.unsent = call.exchange->more();
  } catch (const std::exception&) {
    return MHD_CONTENT_READER_END_WITH_ERROR;
  }
  if (call.unsent.empty()) return MHD_CONTENT_READER_END_OF_STREAM;
  const size_t count = call.unsent.copy(bytes, size);
  call.unsent.erase(0, count);
  return static_cast<ssize_t>(count);
}

MHD_Result respond(MHD_Connection* connection, Call& call, int idle_seconds) {
  // The time that the work takes is not the client's idleness.
  MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
  Response response = call.exchange->respond();
  MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT,
                            static_cast<unsigned>(idle_seconds));

  if (response.is_stream) call.unsent = response.body;
  const std::unique_ptr<MHD_Response, decltype(&MHD_destroy_response)> made(
      response.is_stream ? MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, kStreamBlockBytes,
                                                             read_stream, &call, nullptr)
                         : MHD_create_response_from_buffer(
                               response.body.size(), response.body.data(), MHD_RESPMEM_MUST_COPY),
      MHD_destroy_response);
  if (!made) return MHD_NO;
  MHD_add_response_header(made.get(), "Content-Type", response.content_type.c_str());
  MHD_add_response_header(made.get(), "X-Content-Type-Options", "nosniff");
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
    const HttpServer& server = *static_cast<HttpServer*>(opaque);
    try {
      auto* call = static_cast<Call*>(*state);
      if (!call) {
        *state = call = new Call{{connection, method, path}};
        call->exchange = server.open_(call->head);
        call->has_unread_body =
            !call->exchange->wants_body() &&
            (call->head.content_length() > 0 || !call->head.header("Transfer-Encoding").empty());
        // A response at this point ends the connection, so the others wait for the next call.
        if (!call->has_unread_body) return MHD_YES;
      } else if (*size > 0) {
        call->exchange->receive({bytes, std::exchange(*size, 0)});
        return MHD_YES;
      }
      return respond(connection, *call, server.options_.idle_seconds);
    } catch (const std::exception&) {
      return MHD_NO;
    }
  }

  static void complete(void* /*opaque*/, MHD_Connection* connection, void** state,
                       MHD_RequestTerminationCode how) {
    const std::unique_ptr<Call> call(static_cast<Call*>(std::exchange(*state, nullptr)));
    if (call && call->has_unread_body && how == MHD_REQUEST_TERMINATED_COMPLETED_OK) {
      linger(socket_of(connection));
    }
  }
};

HttpServer::HttpServer(const io::Descriptor& listener, const Options& options, Opener open)
    : options_(options), open_(std::move(open)) {
  const int socket = dup(listener.get());  // The daemon closes it.
  if (socket >= 0) {
    daemon_ = MHD_start_daemon(
        MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, nullptr,
        nullptr, Callbacks::advance, this,                                            //
        MHD_OPTION_LISTEN_SOCKET, socket,                                             //
        MHD_OPTION_NOTIFY_COMPLETED, Callbacks::complete, nullptr,                    //
        MHD_OPTION_CONNECTION_LIMIT, static_cast<unsigned>(options.max_connections),  //
        MHD_OPTION_CONNECTION_TIMEOUT, static_cast<unsigned>(options.idle_seconds),   //
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, kConnectionBytes, MHD_OPTION_END);
  }
  if (!daemon_) fail(ErrorKind::network, "cannot start the server: {}", io::system_error_text());
}

HttpServer::~HttpServer() { MHD_stop_daemon(daemon_); }

}  // namespace melisma::serve
