#include "service.h"

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>

#include "../flags.h"
#include "replies.h"

namespace melisma::serve {
namespace {

constexpr std::string_view kTranscriptions = "/v1/audio/transcriptions";
constexpr std::string_view kTranslations = "/v1/audio/translations";
constexpr std::string_view kModels = "/v1/models";
constexpr std::string_view kOneModel = "/v1/models/";
constexpr std::string_view kHealth = "/health";
constexpr std::string_view kMetrics = "/metrics";
constexpr std::string_view kHome = "/";
constexpr std::string_view kUnknown = "unknown";

constexpr const char* kPage =
#include "page.inc"
    ;
/// The page fetches nothing but transcripts, and plays nothing but the user's own audio.
constexpr const char* kPagePolicy =
    "default-src 'none'; script-src 'unsafe-inline' blob:; style-src 'unsafe-inline'; "
    "img-src data:; connect-src 'self'; media-src blob:; frame-ancestors 'none'";

std::string_view route_of(std::string_view path) {
  for (const auto route :
       {kTranscriptions, kTranslations, kRealtimeRoute, kModels, kHealth, kMetrics, kHome}) {
    if (path == route) return route;
  }
  return path.starts_with(kOneModel) ? kModels : kUnknown;
}

/// The time that this takes says nothing of how much of a guess is right.
bool is_same_secret(std::string_view guess, std::string_view secret) {
  size_t difference = guess.size() ^ secret.size();
  for (size_t i = 0; i < guess.size(); ++i) {
    difference |= static_cast<uint8_t>(guess[i] ^ secret[i % secret.size()]);
  }
  return difference == 0;
}

/// A request whose head settles its response.
class Answered final : public Exchange {
 public:
  explicit Answered(Response response) : response_(std::move(response)) {}

  bool wants_body() const override { return false; }
  std::optional<Response> receive(std::string_view /*bytes*/) override { return {}; }
  Response respond() override { return std::move(response_); }
  std::string more() override { return {}; }

 private:
  Response response_;
};

}  // namespace

Service::Service(const Engine& engine, const std::string& model_name, const Settings& settings,
                 const Access& access)
    : engine(engine),
      settings(settings),
      queue(settings.max_queue),
      upload_space(int64_t{settings.max_queue} * settings.max_upload_mib << 20),
      access_(access),
      model_ids_{model_name, "whisper-1", "gpt-transcribe", "gpt-4o-transcribe",
                 "gpt-4o-mini-transcribe"} {}

std::unique_ptr<Exchange> Service::open(const Head& head) {
  const std::string_view route = route_of(head.path);
  const bool takes_audio = route == kTranscriptions || route == kTranslations;
  const std::string method = takes_audio ? "POST" : "GET";
  try {
    access_.require_welcome(head);
    if (route == kUnknown) {
      throw ApiError(404, fmt::format("there is no {}; the API is under /v1", head.path), {},
                     "unknown_url");
    }
    if (auto allowed = access_.preflight(head, method)) return answer(route, std::move(*allowed));
    if (route != kHome && route != kHealth) require_key(head);
    if (method != (head.method == "HEAD" ? "GET" : head.method)) {
      throw ApiError(405, fmt::format("{} takes {}, not {}", head.path, method, head.method));
    }
    if (route == kRealtimeRoute) return open_realtime_exchange(*this, head);
    if (takes_audio) {
      return open_audio_exchange(*this, head,
                                 route == kTranslations ? Task::translate : Task::transcribe);
    }
    return answer(route, get(route, head.path));
  } catch (...) {
    Response response = error_response(report_failure(engine.console));
    if (response.status == 405) response.headers.emplace_back("Allow", method);
    return answer(route, std::move(response));
  }
}

std::unique_ptr<Exchange> Service::answer(std::string_view route, Response response) {
  metrics.count(route, response.status);
  return std::make_unique<Answered>(std::move(response));
}

void Service::require_key(const Head& head) const {
  if (settings.api_key.empty()) return;
  // A browser can give a WebSocket no header but this.
  for (const std::string& protocol : cli::split_list(head.header("Sec-WebSocket-Protocol"))) {
    if (is_same_secret(protocol, "openai-insecure-api-key." + settings.api_key)) return;
  }
  constexpr std::string_view kScheme = "Bearer ";
  const std::string given = head.header("Authorization");
  if (strncasecmp(given.c_str(), kScheme.data(), kScheme.size()) != 0 ||
      !is_same_secret(given.substr(kScheme.size()), settings.api_key)) {
    throw ApiError(401, "the API key is missing or wrong: send it as Authorization: Bearer KEY", {},
                   "invalid_api_key");
  }
}

Response Service::get(std::string_view route, const std::string& path) const {
  if (route == kHome) {
    return {200, "text/html; charset=utf-8", kPage, {{"Content-Security-Policy", kPagePolicy}}};
  }
  if (route == kHealth) {
    queue.require_open();
    return {200, "application/json", R"({"status":"ok"})"};
  }
  if (route == kMetrics) {
    return {200, "text/plain; version=0.0.4; charset=utf-8",
            metrics.report(queue.uploads(), queue.length(), engine.transcriber.stats())};
  }
  if (path == kModels) return model_list_response(model_ids_, started_);
  const std::string id = path.substr(kOneModel.size());
  if (std::ranges::count(model_ids_, id) > 0) return model_response(id, started_);
  throw ApiError(404, fmt::format("this server has the model {}, not {}", model_ids_[0], id),
                 "model", "model_not_found");
}

}  // namespace melisma::serve
