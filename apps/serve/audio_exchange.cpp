// One request for a transcript, from its head to its last byte.
#include <fmt/format.h>

#include <algorithm>

#include "replies.h"
#include "service.h"
#include "voices.h"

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
        upload_(service.upload_space, head.content_length()),
        form_(
            form_boundary(head.header("Content-Type")),
            [this](std::string_view bytes) { upload_.append(bytes); },
            [this](std::string_view bytes) { references().append(bytes); }),
        ticket_(service.queue) {}

  ~AudioExchange() override {
    if (!is_over_) end(kHungUp);
  }

  bool wants_body() const override { return true; }

  std::optional<Response> receive(std::string_view bytes) override {
    try {
      received_ += bytes.size();  // A body in chunks states no size.
      if (is_too_large(received_, service_.settings)) throw too_large(service_.settings);
      require_pace(bytes.size());
      form_.read(bytes);
      return {};
    } catch (...) {
      return error_response(end_in_failure());
    }
  }

  Response respond() override {
    try {
      const Form form = form_.finish();
      TranscriptRequest request = read_request(form, task_, service_.engine.model);
      ticket_.enter();
      if (!form.reference_sizes.empty())
        read_references(references(), form.reference_sizes, request.options.speakers.voices);
      references_.reset();
      job_.emplace(service_.engine, upload_, std::move(request), service_.settings.max_seconds);
      Job::Output output;
      while (!output.response) output = look();
      output.response->body += output.events;
      return std::move(*output.response);
    } catch (...) {
      return error_response(end_in_failure());
    }
  }

  std::string more() override {
    const auto deadline = Clock::now() + std::min(kMaxSilence, service_.settings.idle_seconds *
                                                                   std::chrono::milliseconds(500));
    try {
      while (!is_over_) {
        if (Job::Output output = look(); !output.events.empty()) return std::move(output.events);
        if (Clock::now() >= deadline) return ": working\n\n";
      }
      return {};
    } catch (...) {
      return error_event(end_in_failure());
    }
  }

 private:
  Upload& references() {
    return references_ ? *references_
                       : references_.emplace(service_.upload_space, FormReader::kMaxReferenceBytes);
  }

  /// An upload may fall behind the least rate by the idle timeout. Being ahead earns nothing, or a
  /// quick start would pay for days of trickling.
  void require_pace(size_t bytes) {
    const Settings& settings = service_.settings;
    const double now = seconds_so_far();
    paid_seconds_ =
        std::min(now, paid_seconds_ + static_cast<double>(bytes) / settings.min_upload_rate);
    if (now - paid_seconds_ <= settings.idle_seconds) return;
    throw ApiError(
        408, fmt::format("the upload is slower than {} bytes a second", settings.min_upload_rate),
        "file", "upload_too_slow");
  }

  Job::Output look() {
    if (head_.has_hung_up()) throw ApiError(kHungUp, "the client hung up");
    service_.queue.require_time_left();
    Job::Output output = job_->take(kPollTime);
    if (output.status) end(*output.status);
    return output;
  }

  /// With the exception that is being handled.
  ApiError end_in_failure() {
    ApiError error = report_failure(service_.engine.console);
    if (!is_over_) end(error.status);
    return error;
  }

  void end(int status) {
    is_over_ = true;
    job_.reset();
    upload_.clear();
    references_.reset();
    service_.metrics.count(head_.path, status);
    if (status == 200) service_.metrics.observe(seconds_so_far());
    ticket_.leave();
  }

  double seconds_so_far() const {
    return std::chrono::duration<double>(Clock::now() - start_).count();
  }

  Service& service_;
  const Head& head_;
  const Task task_;
  const Clock::time_point start_ = Clock::now();
  Upload upload_;
  std::optional<Upload> references_;
  FormReader form_;
  Queue::Ticket ticket_;
  uint64_t received_ = 0;
  double paid_seconds_ = 0;  // How long the bytes so far would have taken at the least rate.
  std::optional<Job> job_;
  bool is_over_ = false;
};

}  // namespace

std::unique_ptr<Exchange> open_audio_exchange(Service& service, const Head& head, Task task) {
  if (is_too_large(head.content_length(), service.settings)) throw too_large(service.settings);
  return std::make_unique<AudioExchange>(service, head, task);
}

}  // namespace melisma::serve
