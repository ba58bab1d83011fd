#include "io/hub/http_client.h"

#include <curl/curl.h>

#include <exception>
#include <thread>

#include "core/fail.h"
#include "io/hub/retry.h"

namespace melisma::hub {
namespace {

constexpr int kMaxRedirects = 10;

long status_of(CURL* curl) {
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  return status;
}

/// What curl's callbacks share. An exception must not unwind through C, so it waits here.
struct Transfer {
  CURL* curl;
  const HttpClient::Sink* sink;
  const std::atomic<bool>* cancel;
  std::exception_ptr exception = nullptr;
  bool delivered = false;
};

size_t on_body(char* bytes, size_t /*one*/, size_t size, void* opaque) {
  Transfer& transfer = *static_cast<Transfer*>(opaque);
  const long status = status_of(transfer.curl);
  try {
    check_cancelled(transfer.cancel);
    if (transfer.sink && (status == 200 || status == 206)) {
      transfer.delivered = true;
      (*transfer.sink)(status, {bytes, size});
    }
    return size;
  } catch (...) {
    transfer.exception = std::current_exception();
    return CURL_WRITEFUNC_ERROR;
  }
}

/// Called about once a second even while nothing arrives.
int on_tick(void* opaque, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  const std::atomic<bool>* cancel = static_cast<Transfer*>(opaque)->cancel;
  return cancel && *cancel;
}

/// With no network, no such host or a bad certificate, waiting would only put off the error.
bool is_broken_connection(CURLcode code) {
  return code == CURLE_OPERATION_TIMEDOUT || code == CURLE_GOT_NOTHING ||
         code == CURLE_SEND_ERROR || code == CURLE_RECV_ERROR || code == CURLE_PARTIAL_FILE ||
         code == CURLE_HTTP2 || code == CURLE_HTTP2_STREAM;
}

void sleep_unless_cancelled(std::chrono::seconds wait, const std::atomic<bool>* cancel) {
  const auto end = std::chrono::steady_clock::now() + wait;
  while (std::chrono::steady_clock::now() < end) {
    check_cancelled(cancel);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

}  // namespace

void check_cancelled(const std::atomic<bool>* cancel) {
  if (cancel && *cancel) fail(ErrorKind::cancelled, "the download was cancelled");
}

std::string HttpClient::Reply::cause() const {
  return failure.empty() ? fmt::format("HTTP status {}", status) : failure;
}

HttpClient::HttpClient(Settings settings, const HubOptions& options)
    : settings_(std::move(settings)),
      options_(options),
      curl_(curl_easy_init(), curl_easy_cleanup) {
  CURL* curl = curl_.get();
  if (!curl) fail(ErrorKind::network, "libcurl cannot start");
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "melisma");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 512L << 10);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_tick);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
  if (settings_.ca_file.empty())
    settings_.ca_file = other_certificates(curl_version_info(CURLVERSION_NOW)->cainfo);
  if (!settings_.ca_file.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, settings_.ca_file.c_str());
}

HttpClient::Reply HttpClient::head(const std::string& url) { return persist(url, 0, nullptr); }

HttpClient::Reply HttpClient::get(const std::string& url, int64_t offset, const Sink& sink) {
  return persist(url, offset, &sink);
}

std::string HttpClient::header(const char* name) const {
  curl_header* found = nullptr;
  const CURLHcode code = curl_easy_header(curl_.get(), name, 0, CURLH_HEADER, -1, &found);
  return code == CURLHE_OK ? found->value : "";
}

HttpClient::Reply HttpClient::persist(const std::string& url, int64_t offset, const Sink* sink) {
  for (int retries = 0;; ++retries) {
    Reply reply = follow(url, offset, sink);
    if (!reply.may_pass || retries == kMaxRetries) return reply;
    const std::chrono::seconds wait =
        asked_wait(header("Retry-After"), header("RateLimit"), std::time(nullptr))
            .value_or(backoff(retries));
    if (wait > kLongestWait) {
      reply.failure = fmt::format("{}; try again in {} s", reply.cause(), wait.count());
      return reply;
    }
    warn(fmt::format("{}: {}; trying again in {} s", url, reply.cause(), wait.count()));
    sleep_unless_cancelled(wait, options_.cancel);
  }
}

HttpClient::Reply HttpClient::follow(std::string url, int64_t offset, const Sink* sink) {
  for (int hop = 0; hop < kMaxRedirects; ++hop) {
    Reply reply = exchange(url, offset, sink);
    const bool is_gated = reply.status == 403 && header("X-Error-Code") == "GatedRepo";
    if ((reply.status == 401 || reply.status == 403) && !is_gated && sends_token(url)) {
      token_was_refused_ = true;
      warn(fmt::format("{} refuses the token ({}); going on without it", settings_.endpoint,
                       reply.cause()));
      continue;
    }
    const char* next = nullptr;
    curl_easy_getinfo(curl_.get(), CURLINFO_REDIRECT_URL, &next);
    if (!reply.failure.empty() || !next) return reply;
    const bool describes_file =
        !header("X-Linked-Size").empty() || (!is_on_hub(next) && !header("X-Repo-Commit").empty());
    if (!sink && describes_file) return reply;
    url = next;
  }
  return {.failure = "too many redirects"};
}

HttpClient::Reply HttpClient::exchange(const std::string& url, int64_t offset, const Sink* sink) {
  check_cancelled(options_.cancel);
  // Sizes and ranges must count the file's own bytes.
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      curl_slist_append(nullptr, "Accept-Encoding: identity"), curl_slist_free_all);
  if (sends_token(url)) {
    curl_slist_append(headers.get(), ("Authorization: Bearer " + settings_.token).c_str());
  }
  CURL* curl = curl_.get();
  Transfer transfer{curl, sink, options_.cancel};
  const long timeout = sink ? settings_.download_timeout : settings_.metadata_timeout;
  const std::string range = fmt::format("{}-", offset);
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, sink ? CURLOPT_HTTPGET : CURLOPT_NOBODY, 1L);
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_RANGE, offset > 0 ? range.c_str() : nullptr);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, timeout);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, timeout);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &transfer);

  const CURLcode code = curl_easy_perform(curl);
  if (transfer.exception) std::rethrow_exception(transfer.exception);
  check_cancelled(options_.cancel);
  const long status = status_of(curl);
  return {status, code == CURLE_OK ? "" : curl_easy_strerror(code),
          is_passing_failure(status) || (is_broken_connection(code) && !transfer.delivered)};
}

bool HttpClient::sends_token(std::string_view url) const {
  return !settings_.token.empty() && !token_was_refused_ && is_on_hub(url);
}

void HttpClient::warn(const std::string& message) const {
  if (options_.on_warning) options_.on_warning(message);
}

bool HttpClient::is_on_hub(std::string_view url) const {
  const std::string& endpoint = settings_.endpoint;
  const size_t scheme_end = endpoint.find("://");
  const size_t host = scheme_end == std::string::npos ? 0 : scheme_end + 3;
  return url.starts_with(endpoint.substr(0, endpoint.find('/', host)) + '/');
}

}  // namespace melisma::hub
