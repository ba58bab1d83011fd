#include "audio_exchange.h"

#include <algorithm>

#include "core/fail.h"
#include "replies.h"

namespace melisma::serve {
namespace {

using Clock = std::chrono::steady_clock;

/// How often a waiting request looks whether its client is still there.
constexpr std::chrono::milliseconds kPollTime(50);
/// The longest silence in a stream. Proxies and clients drop one that seems dead.
constexpr std::chrono::milliseconds kMaxSilence(10'000);

bool is_too_large(uint64_t bytes, const Settings& settings) {
  return bytes > static_cast<uint64_t>(settings.max_upload_mib) << 20;
}

ApiError too_large(const Settings& settings) {
  return {413, fmt::format("the upload is over the limit of {} MiB", settings.max_upload_mib),
          "file", "upload_too_large"};
}

class AudioExchange final : public Exchange {
 public:
  AudioExchange(Service& service, const Head& head, Task task)
      : service_(service),
        head_(head),
        task_(task),
        boundary_(form_boundary(head.header("Content-Type"))),
        ticket_(service.queue) {
    body_.reserve(head.content_length());
  }

  ~AudioExchange() override {
    if (!is_over_) end(Metrics::kHungUp);
  }

  bool wants_body() const override { return true; }

  void receive(std::string_view bytes) override {
    // A body in chunks states no size, and cannot be answered before its end.
    received_ += bytes.size();
    if (!is_too_large(received_, service_.settings)) {
      body_ += bytes;
    } else if (!is_over_) {
      end(too_large(service_.settings).status);
    }
  }

  Response respond() override {
    if (is_over_) return error_response(too_large(service_.settings));
    try {
      job_.emplace(service_.engine,
                   read_order(parse_form(body_, boundary_), task_, service_.engine.model),
                   service_.settings.max_seconds);
    } catch (const ApiError& error) {
      end(error.status);
      return error_response(error);
    }
    Job::Output output;
    while (!output.response) output = look();
    output.response->body += output.events;
    return std::move(*output.response);
  }

  std::string more() override {
    const auto deadline = Clock::now() + std::min(kMaxSilence, service_.settings.idle_seconds *
                                                                   std::chrono::milliseconds(500));
    while (!is_over_) {
      if (Job::Output output = look(); !output.events.empty()) return std::move(output.events);
      if (Clock::now() >= deadline) return ": working\n\n";
    }
    return {};
  }

 private:
  Job::Output look() {
    if (head_.has_hung_up()) fail(ErrorKind::cancelled, "the client hung up");
    Job::Output output = job_->take(kPollTime);
    if (output.status) end(*output.status);
    return output;
  }

  void end(int status) {
    is_over_ = true;
    job_.reset();
    std::string().swap(body_);
    service_.metrics.count(head_.path, status);
    if (status == 200) {
      service_.metrics.observe(std::chrono::duration<double>(Clock::now() - start_).count());
    }
    ticket_.leave();
  }

  Service& service_;
  const Head& head_;
  const Task task_;
  const std::string boundary_;
  const Clock::time_point start_ = Clock::now();
  Queue::Ticket ticket_;
  std::string body_;
  uint64_t received_ = 0;
  std::optional<Job> job_;
  bool is_over_ = false;
};

}  // namespace

std::unique_ptr<Exchange> open_audio_exchange(Service& service, const Head& head, Task task) {
  if (is_too_large(head.content_length(), service.settings)) throw too_large(service.settings);
  return std::make_unique<AudioExchange>(service, head, task);
}

}  // namespace melisma::serve
