#include "wyoming.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <future>
#include <list>

#include "melisma/live_audio.h"
#include "melisma/stream.h"
#include "melisma/text.h"
#include "replies.h"
#include "wyoming_events.h"

namespace melisma::serve {
namespace {

constexpr std::chrono::milliseconds kStopPollTime(50);
constexpr std::string_view kWyomingRoute = "wyoming";
/// Beyond the queue's, for those that are idle or only ask what the server is.
constexpr size_t kIdleConnections = 64;

bool is_ready(int socket, int16_t events) {
  pollfd request{socket, events, 0};
  return poll(&request, 1, kStopPollTime.count()) > 0;
}

WyomingEvent wyoming_error(const ApiError& error) {
  return {"error",
          {{"text", error.what()}, {"code", error.code.empty() ? "invalid_event" : error.code}}};
}

Json describe(const Service& service) {
  const Json program = {{"name", "melisma"},
                        {"description", "Speech to text"},
                        {"attribution", {{"name", "melisma"}, {"url", ""}}},
                        {"installed", true},
                        {"version", MELISMA_VERSION}};
  Json model = program;
  model.update({{"name", service.model_name()}, {"languages", service.engine.model.languages()}});
  Json asr = program;
  asr.update({{"models", Json::array({model})}, {"supports_transcript_streaming", false}});
  return {{"asr", Json::array({asr})}};
}

PcmFormat format_of(const Members& data) {
  const auto required = [&](const char* name, double least, double most) {
    const std::optional<double> value = data.number(name, least, most);
    if (!value) throw wrong_field(name, "is required");
    return static_cast<int>(*value);
  };
  using enum PcmFormat::Encoding;
  return {std::array{u8, s16, s24, s32}.at(required("width", 1, 4) - 1),
          required("rate", 8000, 192'000), required("channels", 1, 8)};
}

class WyomingConnection {
 public:
  WyomingConnection(int socket, Service& service, const std::atomic<bool>& is_stopping)
      : socket_(socket), service_(service), is_stopping_(is_stopping) {}
  WyomingConnection(const WyomingConnection&) = delete;
  ~WyomingConnection() { close(socket_); }

  /// An error ends the connection, since the events after it may be out of step.
  void run() {
    try {
      while (const std::optional<WyomingEvent> event = receive()) answer(*event);
    } catch (...) {
      const ApiError error = report_failure(service_.engine.console);
      service_.metrics.count(kWyomingRoute, error.status);
      send(wyoming_error(error));
      utterance_.reset();
      linger(socket_);
    }
  }

 private:
  struct Utterance {
    Utterance(Service& service, const TranscribeOptions& options)
        : ticket(service.queue), stream(service.engine.transcriber, options) {
      ticket.enter();
    }

    Queue::Ticket ticket;
    Stream stream;
    PcmFormat format;
    PcmDecoder decoder{format};
    int64_t samples = 0;
    std::chrono::steady_clock::time_point began = std::chrono::steady_clock::now();
  };

  std::chrono::steady_clock::time_point deadline() const {
    return std::chrono::steady_clock::now() + std::chrono::seconds(service_.settings.idle_seconds);
  }

  /// Nothing once the client has left. An event counts only when it is whole.
  std::optional<WyomingEvent> receive() {
    std::array<char, 16 << 10> bytes{};
    for (const auto latest = deadline(); !is_stopping_ && !has_failed_;) {
      if (std::optional<WyomingEvent> event = parser_.next()) return event;
      service_.queue.require_time_left();
      if (std::chrono::steady_clock::now() > latest) {
        throw ApiError(408, fmt::format("no event came for {} s", service_.settings.idle_seconds),
                       {}, "idle");
      }
      if (!is_ready(socket_, POLLIN)) continue;
      const ssize_t count = recv(socket_, bytes.data(), bytes.size(), MSG_DONTWAIT);
      if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) break;
      if (count > 0) parser_.push({bytes.data(), static_cast<size_t>(count)});
    }
    return {};
  }

  void send(const WyomingEvent& event) {
    const std::string bytes = event.bytes();
    const auto latest = deadline();
    for (std::string_view rest = bytes; !rest.empty() && !has_failed_;) {
      const ssize_t count =
          is_ready(socket_, POLLOUT) ? ::send(socket_, rest.data(), rest.size(), MSG_DONTWAIT) : 0;
      if (count > 0) rest.remove_prefix(count);
      has_failed_ = (count < 0 && errno != EAGAIN && errno != EINTR) ||
                    (!rest.empty() && (is_stopping_ || std::chrono::steady_clock::now() > latest));
    }
  }

  void answer(const WyomingEvent& event) {
    const Members data(event.data);
    if (event.type == "describe") return send({"info", describe(service_)});
    if (event.type == "ping") return send({"pong", event.data});
    if (event.type == "transcribe") return configure(data);
    if (event.type == "audio-start") utterance_.reset();
    const bool is_audio =
        event.type == "audio-start" || event.type == "audio-chunk" || event.type == "audio-stop";
    if (is_audio && !utterance_) utterance_.emplace(service_, options_);
    if (event.type == "audio-chunk") hear(format_of(data), event.payload);
    if (event.type == "audio-stop") finish();
  }

  void configure(const Members& data) {
    options_ = {};
    if (const std::string language = data.text("language").value_or(""); !language.empty())
      options_.languages = {language};
    for (const char* list : {"transcript_names", "transcript_terms"}) {
      for (const std::string& words : data.texts(list)) add_hotwords(words, options_);
    }
    validate(options_, service_.engine.model);
  }

  void hear(const PcmFormat& format, std::string_view payload) {
    Utterance& utterance = *utterance_;
    if (std::exchange(utterance.format, format) != format) utterance.decoder = PcmDecoder(format);
    constexpr size_t kPieceBytes = 8000;  // A second at most.
    for (size_t at = 0; at < payload.size(); at += kPieceBytes) {
      const std::vector<float> samples =
          utterance.decoder.decode(std::as_bytes(std::span(payload.substr(at, kPieceBytes))));
      while (!utterance.stream.wait_for_room(kStopPollTime)) service_.queue.require_time_left();
      utterance.stream.push(samples);
      utterance.samples += std::ssize(samples);
    }
    const int most = service_.settings.max_seconds;
    if (utterance.samples > int64_t{most} * kSampleRate ||
        std::chrono::steady_clock::now() - utterance.began > std::chrono::seconds(most)) {
      throw ApiError(413, fmt::format("the audio is over {} s", most), {}, "audio_too_long");
    }
  }

  void finish() {
    utterance_->stream.finish();
    std::optional<StreamEvent> event;
    while (!event || event->kind != StreamEvent::Kind::end) {
      service_.queue.require_time_left();
      event = utterance_->stream.take(kStopPollTime);
      // The protocol has no warnings.
      if (event && event->kind == StreamEvent::Kind::warning)
        service_.engine.console.warning("wyoming: " + event->warning);
    }
    Json data = {{"text", strip(event->transcript.text)}};
    if (!event->transcript.language.empty()) data["language"] = event->transcript.language;
    utterance_->ticket.leave();
    service_.metrics.count(kWyomingRoute, 200);
    send({"transcript", data});
    utterance_.reset();
    options_ = {};
  }

  const int socket_;
  Service& service_;
  const std::atomic<bool>& is_stopping_;
  bool has_failed_ = false;
  WyomingParser parser_;
  TranscribeOptions options_;
  std::optional<Utterance> utterance_;
};

}  // namespace

WyomingServer::WyomingServer(const Listener& listener, Service& service)
    : acceptor_(
          [this, socket = listener.socket, &service] { accept_connections(socket, service); }) {}

WyomingServer::~WyomingServer() {
  is_stopping_ = true;
  acceptor_.join();
}

void WyomingServer::accept_connections(int listener, Service& service) const {
  std::list<std::future<void>> connections;
  while (!is_stopping_) {
    if (!is_ready(listener, POLLIN)) continue;
    const int socket = accept(listener, nullptr, nullptr);
    if (socket < 0) {  // Perhaps for want of descriptors, which takes time to pass.
      std::this_thread::sleep_for(kStopPollTime);
      continue;
    }
    send_at_once(socket);
    connections.remove_if([](const std::future<void>& connection) {
      return connection.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    try {
      auto connection = std::make_unique<WyomingConnection>(socket, service, is_stopping_);
      if (connections.size() >= service.settings.max_queue + kIdleConnections) {
        const std::string refusal =
            wyoming_error({429, "the server has too many connections", {}, "queue_full"}).bytes();
        ::send(socket, refusal.data(), refusal.size(), MSG_DONTWAIT);
        continue;
      }
      connections.push_back(std::async(
          std::launch::async,
          [owned = std::move(connection)]() mutable { std::exchange(owned, nullptr)->run(); }));
    } catch (...) {
      report_failure(service.engine.console);
    }
  }
}

}  // namespace melisma::serve
