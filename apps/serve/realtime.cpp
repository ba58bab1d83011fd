// OpenAI's Realtime protocol, for transcription. An *item* is the audio of a turn, and its text.
#include <fmt/format.h>

#include <random>

#include "melisma/stream.h"
#include "melisma/text.h"
#include "realtime_settings.h"
#include "replies.h"
#include "service.h"
#include "websocket.h"

namespace melisma::serve {
namespace {

constexpr std::chrono::milliseconds kEventPollTime(10);
constexpr uint16_t kNormalClosure = 1000;
constexpr uint16_t kGoingAway = 1001;
constexpr uint16_t kAgainstPolicy = 1008;
constexpr uint16_t kServerFailure = 1011;

/// Ends a session; an ApiError only refuses a message.
struct Farewell {
  ApiError cause;
  uint16_t status;
};

class RealtimeSession {
 public:
  RealtimeSession(Service& service, WebSocket& socket) : service_(service), socket_(socket) {
    settings_.model_name = service.model_name();
  }

  void run() {
    uint16_t status = kNormalClosure;
    try {
      send_session("session.created");
      converse();
    } catch (const Farewell& farewell) {
      send_error(farewell.cause, {});
      status = farewell.status;
    } catch (...) {
      send_error(report_failure(service_.engine.console), {});
      status = kServerFailure;
    }
    stream_.reset();
    socket_.close(status);
  }

 private:
  struct Item {
    std::string id;
    std::string text = {};
    Json logprobs = Json::array();
    std::vector<std::string> languages = {};
    double start = 0;  ///< Seconds into the session.
  };

  void converse() {
    while (socket_.is_open()) {
      if (const std::optional<std::string> message = socket_.receive(kEventPollTime)) {
        answer(*message);
        busy_until_ = WebSocket::Clock::now();
      }
      relay(std::chrono::milliseconds(0));
      const Settings& limits = service_.settings;
      const auto now = WebSocket::Clock::now();
      if (service_.queue.is_closed())
        say_farewell({503, "the server is shutting down", {}, "shutting_down"}, kGoingAway);
      if (now - std::max(socket_.last_heard(), busy_until_) >
          std::chrono::seconds(limits.idle_seconds))
        say_farewell({408, fmt::format("nothing came for {} s", limits.idle_seconds), {}, "idle"});
      if (seconds() > limits.max_seconds ||
          now - started_ > std::chrono::seconds(limits.max_seconds)) {
        say_farewell({413,
                      fmt::format("a session may last {} s", limits.max_seconds),
                      {},
                      "session_expired"});
      }
    }
  }

  /// The client first gets the text of what it has sent.
  [[noreturn]] void say_farewell(const ApiError& cause, uint16_t status = kAgainstPolicy) {
    flush();
    if (!item_.text.empty()) complete(seconds());
    throw Farewell{cause, status};
  }

  void answer(const std::string& message) {
    std::string event_id;
    try {
      const Json json = parse_object(message);
      const Members event(json);
      event_id = event.text("event_id").value_or("").substr(0, 512);
      const std::string type = event.text("type").value_or("");
      if (type == "input_audio_buffer.append") return append(event);
      if (type == "input_audio_buffer.commit") return commit();
      if (type == "input_audio_buffer.clear") return clear();
      if (type == "session.update") return update(event);
      throw wrong_field("type",
                        fmt::format("'{:.80}' is no event of a transcription session", type));
    } catch (const ApiError& error) {
      send_error(error, event_id);
    }
  }

  void append(const Members& event) {
    const std::optional<std::string> text = event.text("audio");
    const std::optional<std::string> bytes = text ? from_base64(*text) : std::nullopt;
    if (!bytes) throw wrong_field("audio", "expected base64");
    if (!stream_) {
      stream_.emplace(service_.engine.transcriber, settings_.options(service_.engine.model));
      stream_start_ = seconds();
    }
    constexpr size_t kPieceBytes = 8000;  // A second at most.
    for (size_t at = 0; at < bytes->size() && socket_.is_open(); at += kPieceBytes) {
      const std::vector<float> samples = decoder_.decode(
          std::as_bytes(std::span(*bytes).subspan(at, std::min(kPieceBytes, bytes->size() - at))));
      while (!stream_->wait_for_room(kEventPollTime)) relay(std::chrono::milliseconds(0));
      stream_->push(samples);
      samples_ += std::ssize(samples);
    }
  }

  void commit() {
    if (seconds() <= item_.start) {
      throw ApiError(400, "the buffer has no audio to commit", {},
                     "input_audio_buffer_commit_empty");
    }
    const std::string id = item_.id;
    flush();
    if (item_.id == id) complete(seconds());
    item_.start = seconds();
    decoder_ = PcmDecoder(settings_.format);  // What it holds back would be a click in the next.
  }

  void clear() {
    stream_.reset();
    decoder_ = PcmDecoder(settings_.format);
    item_ = {.id = make_id("item"), .start = seconds()};
    send("input_audio_buffer.cleared", Json::object());
  }

  void update(const Members& event) {
    const std::optional<Members> session = event.object("session");
    if (!session) throw wrong_field("session", "is required");
    const RealtimeSettings asked = settings_.updated(*session, service_.engine.model);
    if (asked != settings_) {
      flush();
      stream_.reset();
      settings_ = asked;
      decoder_ = PcmDecoder(settings_.format);
    }
    send_session("session.updated");
  }

  /// Returns once all the audio so far has its final text.
  void flush() {
    if (!stream_) return;
    stream_->flush();
    while (!relay(kEventPollTime)) continue;
  }

  /// Passes on the stream's events, and says whether the last was the end of a flush.
  bool relay(std::chrono::milliseconds patience) {
    try {
      service_.queue.require_time_left();
    } catch (const ApiError& error) {
      throw Farewell{error, kGoingAway};
    }
    while (const std::optional<StreamEvent> event =
               stream_ ? stream_->take(patience) : std::nullopt) {
      if (event->kind == StreamEvent::Kind::flushed) return true;
      tell(*event);
    }
    return false;
  }

  void tell(const StreamEvent& event) {
    using enum StreamEvent::Kind;
    const double now = stream_start_ + event.seconds;
    if (event.kind == final) {
      add_words(event.segment);
    } else if (event.kind == partial) {
      const std::string& tail = event.segment.text;
      send("melisma.partial",
           {{"item_id", item_.id}, {"text", item_.text.empty() ? strip_start(tail) : tail}});
    } else if (event.kind == warning) {
      send("melisma.warning", {{"message", event.warning}});
    } else if (event.kind == speech_start && settings_.detects_turns) {
      item_.start = std::max(item_.start, now - settings_.prefix_padding_ms / 1000);
      send("input_audio_buffer.speech_started",
           {{"item_id", item_.id}, {"audio_start_ms", std::llround(1000 * item_.start)}});
    } else if (event.kind == speech_end && settings_.detects_turns) {
      const double end = std::min(seconds(), now + settings_.silence_duration_ms / 1000);
      send("input_audio_buffer.speech_stopped",
           {{"item_id", item_.id}, {"audio_end_ms", std::llround(1000 * end)}});
      complete(end);
    }
  }

  void add_words(const Segment& words) {
    const std::string_view text = item_.text.empty() ? strip_start(words.text) : words.text;
    item_.text += text;
    if (!words.language.empty() && std::ranges::count(item_.languages, words.language) == 0)
      item_.languages.push_back(words.language);
    Json delta = {{"item_id", item_.id}, {"content_index", 0}, {"delta", text}};
    if (settings_.wants_logprobs) {
      const Json& more = delta["logprobs"] = logprob_list({&words, 1}, service_.engine.model);
      item_.logprobs.insert(item_.logprobs.end(), more.begin(), more.end());
    }
    send("conversation.item.input_audio_transcription.delta", std::move(delta));
  }

  void complete(double end) {
    const Item item = std::exchange(item_, {.id = make_id("item"), .start = end});
    const Json previous = std::exchange(previous_id_, item.id);
    send("input_audio_buffer.committed", {{"item_id", item.id}, {"previous_item_id", previous}});
    for (const char* type : {"conversation.item.added", "conversation.item.done"}) {
      send(type, {{"previous_item_id", previous},
                  {"item",
                   {{"id", item.id},
                    {"type", "message"},
                    {"role", "user"},
                    {"status", "completed"},
                    {"content", Json::array({{{"type", "input_audio"}}})}}}});
    }
    Json completed = {
        {"item_id", item.id},
        {"content_index", 0},
        {"transcript", item.text},
        {"usage", {{"type", "duration"}, {"seconds", std::max(0.0, end - item.start)}}},
        {"languages", Json::array()}};
    for (const std::string& code : item.languages)
      completed["languages"].push_back({{"code", code}});
    if (settings_.wants_logprobs) completed["logprobs"] = item.logprobs;
    send("conversation.item.input_audio_transcription.completed", std::move(completed));
  }

  void send_session(const char* type) {
    Json session = settings_.describe();
    session.update(
        {{"id", id_}, {"object", "realtime.transcription_session"}, {"type", "transcription"}});
    send(type, {{"session", session}});
  }

  void send_error(const ApiError& error, const std::string& event_id) {
    Json event = error_json(error);
    if (!event_id.empty()) event["error"]["event_id"] = event_id;
    send("error", std::move(event));
  }

  void send(const char* type, Json event) {
    event.update({{"type", type}, {"event_id", make_id("event")}});
    socket_.send(dump(event));
  }

  std::string make_id(const char* kind) { return fmt::format("{}_{:016x}", kind, random_()); }
  double seconds() const { return static_cast<double>(samples_) / kSampleRate; }

  Service& service_;
  WebSocket& socket_;
  const WebSocket::Clock::time_point started_ = WebSocket::Clock::now();
  WebSocket::Clock::time_point busy_until_;  // The work's time is not the client's idleness.
  std::mt19937_64 random_{std::random_device()()};
  const std::string id_ = make_id("sess");
  RealtimeSettings settings_;
  PcmDecoder decoder_{settings_.format};
  std::optional<Stream> stream_;  // From the first audio after a change of settings.
  double stream_start_ = 0;
  int64_t samples_ = 0;
  Item item_{make_id("item")};
  Json previous_id_;
};

class RealtimeExchange final : public Exchange {
 public:
  RealtimeExchange(Service& service, const Head& head)
      : service_(service), response_(accept_websocket(head, "realtime")), ticket_(service.queue) {
    ticket_->enter();
    service.metrics.count(kRealtimeRoute, response_.status);
  }

  bool wants_body() const override { return false; }
  std::optional<Response> receive(std::string_view /*bytes*/) override { return {}; }
  Response respond() override { return std::move(response_); }
  std::string more() override { return {}; }

  void take_over(int socket, std::string_view early) override {
    WebSocket connection(socket, early);
    RealtimeSession(service_, connection).run();
    ticket_.reset();
  }

 private:
  Service& service_;
  Response response_;
  std::optional<Queue::Ticket> ticket_;
};

}  // namespace

std::unique_ptr<Exchange> open_realtime_exchange(Service& service, const Head& head) {
  return std::make_unique<RealtimeExchange>(service, head);
}

}  // namespace melisma::serve
