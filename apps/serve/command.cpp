#include <csignal>
#include <cstdlib>

#include "../commands.h"
#include "../interrupts.h"
#include "../model_flags.h"
#include "core/fail.h"
#include "replies.h"
#include "wyoming.h"

namespace melisma::cli {
namespace {

/// Connections beyond the queue's, for those that upload, are idle or are being refused.
constexpr int kSpareConnections = 1000;
constexpr int kMaxQueue = 10'000;
constexpr int kMaxPort = 65535;
constexpr int kDaySeconds = 24 * 3600;

struct ServeRequest {
  ModelChoice model;
  std::string host = "127.0.0.1";
  int port = 8000;
  int wyoming_port = 0;  ///< If its flag is given.
  serve::Settings settings;
  serve::Guests guests;
};

void declare(Flags& flags, ServeRequest& request) {
  serve::Settings& settings = request.settings;
  const auto count = [&](const char* usage, const char* help, int& target, int least, int most,
                         const char* unset = nullptr) {
    flags.value(usage, fmt::format("{} [{}]", help, unset ? unset : std::to_string(target)),
                [&target, least, most](const std::string& text) {
                  const double number = parse_number(text, least, most);
                  target = static_cast<int>(number);
                  if (target == number) return;
                  fail(ErrorKind::invalid_argument, "expected a whole number, not '{}'", text);
                });
  };
  flags.section("Server");
  flags.text("--host ADDRESS", "Where to listen; 0.0.0.0 is everywhere [127.0.0.1]", request.host);
  count("--port N", "0 takes any free port", request.port, 0, kMaxPort);
  count("--wyoming-port N", "Also answer Home Assistant there, with no key; 10300 is usual",
        request.wyoming_port, 0, kMaxPort, "off");
  flags.value("--api-key KEY", "What clients must send as their key [$MELISMA_API_KEY, or none]",
              [&](const std::string& key) {
                // More likely an unset shell variable than a wish for an open server.
                if (key.empty()) fail(ErrorKind::invalid_argument, "expected a key, not nothing");
                settings.api_key = key;
              });
  flags.value("--allow-origin URL", "A site whose pages may use the server, or *; may be repeated",
              [&](const std::string& origin) { request.guests.add_origin(origin); });
  flags.value("--allow-host NAME", "A name that the server is reached by, or *; may be repeated",
              [&](const std::string& name) { request.guests.add_host(name); });

  flags.section("Limits");
  count("--max-upload MIB", "Largest request", settings.max_upload_mib, 1, 1 << 20);
  count("--max-duration SECONDS", "Longest audio", settings.max_seconds, 1, 1 << 30);
  count("--max-queue N", "Most requests at work", settings.max_queue, 1, kMaxQueue);
  count("--idle-timeout SECONDS", "When a stalled client is dropped", settings.idle_seconds, 1,
        kDaySeconds);
  count("--min-upload-rate BYTES", "A second; a slower upload is dropped", settings.min_upload_rate,
        1, 1 << 30);
  count("--drain-timeout SECONDS", "How long requests may go on after SIGTERM",
        settings.drain_seconds, 0, kDaySeconds);

  request.model.declare(flags);
}

/// What clients are shown, which is not where on this machine a model lies.
std::string public_name(const std::string& model) {
  std::error_code missing;
  const std::filesystem::path path = std::filesystem::canonical(model, missing);
  return missing ? model : path.filename().string();
}

void drain(serve::Queue& queue, int seconds, Console& console) {
  queue.close();
  if (const int left = queue.unfinished(); left > 0) {
    console.note(fmt::format(
        "Finishing requests ({} left) for up to {} s; a second signal stops now", left, seconds));
  }
  if (const int left = queue.drain(std::chrono::seconds(seconds)); left > 0) {
    console.warning(fmt::format("gave up on requests ({} left); see --drain-timeout", left));
  }
}

}  // namespace

int serve_command(Flags& flags) {
  ServeRequest request;
  const serve::Settings& settings = request.settings;
  if (const char* key = std::getenv("MELISMA_API_KEY")) request.settings.api_key = key;
  declare(flags, request);
  if (!flags.parse()) return kSuccess;

  std::signal(SIGPIPE, SIG_IGN);
  Console console(true);
  Interrupts interrupts(console);
  // First, so that a port in use is reported before a long download. Early clients wait.
  const serve::Listener listener(request.host, request.port);
  if (!listener.is_loopback && settings.api_key.empty()) {
    console.warning("anyone who can reach this machine may use the server; give --api-key");
  }
  std::optional<serve::Listener> wyoming_listener;
  if (flags.was_given("--wyoming-port") &&
      !wyoming_listener.emplace(request.host, request.wyoming_port).is_loopback) {
    console.warning("Wyoming has no key: anyone who can reach this machine may use its port");
  }
  const Device device = request.model.open_device(console);
  const std::optional<ops::Precision> precision = request.model.precision_on(device, console);
  const Model model = Model::load(request.model.fetch(console), device, precision);
  Transcriber transcriber(model, request.model.options.batch_size, request.model.speakers(console));
  if (!request.model.options.speaker_model.empty()) transcriber.load_speaker_models();

  const std::string name = public_name(request.model.name);
  const serve::Access access(request.guests, request.host,
                             listener.is_loopback && settings.api_key.empty());
  serve::Service service({model, transcriber, console}, name, settings, access);
  const std::future<void> stop = interrupts.intercept();
  const serve::HttpServer server(
      listener, {settings.max_queue + kSpareConnections, settings.idle_seconds},
      {.open = [&](const serve::Head& head) { return service.open(head); },
       .common_headers = [&](const serve::Head& head) { return access.cors_headers(head); },
       .report_exception = [&] { serve::report_failure(console); }});
  std::optional<serve::WyomingServer> wyoming;
  if (wyoming_listener) {
    wyoming.emplace(*wyoming_listener, service);
    console.note("Answering Wyoming at tcp://" + wyoming_listener->authority);
  }
  console.note(
      fmt::format("Serving {} on {} at http://{}", name, device.info().name, listener.authority));

  stop.wait();
  drain(service.queue, settings.drain_seconds, console);
  return kSuccess;
}

}  // namespace melisma::cli
