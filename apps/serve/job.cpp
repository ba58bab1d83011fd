#include "job.h"

#include <utility>

#include "replies.h"

namespace melisma::serve {

Job::Job(const Engine& engine, const Upload& upload, TranscriptRequest request, double max_seconds)
    : engine_(engine),
      upload_(upload),
      request_(std::move(request)),
      max_seconds_(max_seconds),
      worker_([this] { run(); }) {}

Job::~Job() {
  cancel_ = true;
  worker_.join();
}

Job::Output Job::take(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, patience,
                    [&] { return output_.response || !output_.events.empty() || output_.status; });
  return std::exchange(output_, {});
}

void Job::give(Output output) {
  const std::lock_guard lock(mutex_);
  if (output.response) output_.response = std::move(output.response);
  output_.events += output.events;
  output_.status = output.status;
  changed_.notify_one();
}

void Job::run() noexcept {
  try {
    transcribe();
  } catch (...) {
    const ApiError error = report_failure(engine_.console);
    if (is_streaming_) return give({.events = error_event(error), .status = error.status});
    give({.response = error_response(error), .status = error.status});
  }
}

void Job::transcribe() {
  Replies replies(request_, engine_.model);
  TranscribeHooks hooks{.on_warning = [&](const std::string& message) { replies.warn(message); },
                        .cancel = &cancel_};
  const auto audio = open_limited_audio(upload_, request_, max_seconds_, hooks.on_warning, cancel_);

  if (request_.stream) {  // Only now, so that what can be refused at once gets a status of its own.
    give({.response =
              Response{.content_type = "text/event-stream",
                       .headers = {{"Cache-Control", "no-cache"}, {"X-Accel-Buffering", "no"}},
                       .is_stream = true}});
    is_streaming_ = true;
    hooks.on_segment = [&](const Segment& next) { give({.events = replies.delta_event(next)}); };
  }
  const Transcript transcript = engine_.transcriber.transcribe(*audio, request_.options, hooks);
  if (request_.stream) return give({.events = replies.done_event(transcript), .status = 200});
  give({.response = replies.whole(transcript), .status = 200});
}

}  // namespace melisma::serve
