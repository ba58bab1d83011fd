// Streams and their events.
#include "melisma/stream.h"

#include <future>

#include "capi/boundary.h"
#include "capi/handles.h"

namespace melisma::capi {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr std::chrono::milliseconds kCancelPollTime(25);

/// An event, and what it points to.
class OwnedEvent : public melisma_event {
 public:
  explicit OwnedEvent(StreamEvent given) : melisma_event{}, event_(std::move(given)) {
    seconds = event_.seconds;
    switch (event_.kind) {
      case StreamEvent::Kind::segment:
        kind = MELISMA_EVENT_SEGMENT;
        segment = segment_.emplace(event_.segment).get();
        break;
      case StreamEvent::Kind::partial:
      case StreamEvent::Kind::final:
        kind =
            event_.kind == StreamEvent::Kind::final ? MELISMA_EVENT_FINAL : MELISMA_EVENT_PARTIAL;
        segment = segment_.emplace(event_.segment).get();
        break;
      case StreamEvent::Kind::speech_start:
        kind = MELISMA_EVENT_SPEECH_START;
        break;
      case StreamEvent::Kind::speech_end:
        kind = MELISMA_EVENT_SPEECH_END;
        break;
      case StreamEvent::Kind::warning:
        kind = MELISMA_EVENT_WARNING;
        warning = event_.warning.c_str();
        break;
      case StreamEvent::Kind::progress:
        kind = MELISMA_EVENT_PROGRESS;
        break;
      case StreamEvent::Kind::flushed:
        kind = MELISMA_EVENT_FLUSHED;
        break;
      case StreamEvent::Kind::end:
        kind = MELISMA_EVENT_END;
        transcript = &transcript_.emplace(std::move(event_.transcript));
        break;
    }
  }

 private:
  StreamEvent event_;
  std::optional<SegmentView> segment_;
  std::optional<melisma_transcript> transcript_;
};

melisma_event* take(Stream& stream, Seconds timeout) {
  if (std::isnan(timeout.count())) {
    fail(ErrorKind::invalid_argument, "timeout: expected a number of seconds, got NaN");
  }
  if (timeout.count() < 0 || timeout > std::chrono::years(100))
    return new OwnedEvent(stream.take());
  auto event = stream.take(std::chrono::ceil<std::chrono::milliseconds>(timeout));
  return event ? new OwnedEvent(std::move(*event)) : nullptr;
}

}  // namespace
}  // namespace melisma::capi

using namespace melisma::capi;

struct melisma_stream {
  melisma_stream(melisma_model& model, const melisma_options& options)
      : value(model.transcriber, melisma::capi::with_voices(options)) {
    if (options.cancel == nullptr) return;
    // A signal handler can only set the flag, so a thread watches it.
    watcher_ = std::async(std::launch::async,
                          [this, cancel = options.cancel, closed = closing_.get_future()] {
                            while (!*cancel) {
                              if (closed.wait_for(kCancelPollTime) == std::future_status::ready)
                                return;
                            }
                            value.cancel();
                          });
  }
  ~melisma_stream() { closing_.set_value(); }

  melisma::Stream value;

 private:
  std::promise<void> closing_;
  std::future<void> watcher_;  // Last, so that it is waited for first.
};

melisma_status melisma_stream_open(melisma_model* model, const melisma_options* options,
                                   melisma_stream** stream, char** message) {
  return produce(stream, message, [&] {
    require_options_for_samples(or_defaults(options));
    return new melisma_stream(*required(model, "model"), or_defaults(options));
  });
}

melisma_status melisma_stream_push(melisma_stream* stream, const float* samples, size_t count,
                                   char** message) {
  return guarded(message, [&] {
    required(stream, "stream")->value.push(required_array(samples, count, "samples"));
  });
}

melisma_status melisma_stream_flush(melisma_stream* stream, char** message) {
  return guarded(message, [&] { required(stream, "stream")->value.flush(); });
}

melisma_status melisma_stream_finish(melisma_stream* stream, char** message) {
  return guarded(message, [&] { required(stream, "stream")->value.finish(); });
}

void melisma_stream_cancel(melisma_stream* stream) {
  guarded(nullptr, [&] { stream->value.cancel(); });
}

melisma_status melisma_stream_take(melisma_stream* stream, double timeout, melisma_event** event,
                                   char** message) {
  return produce(event, message,
                 [&] { return take(required(stream, "stream")->value, Seconds(timeout)); });
}

void melisma_event_free(melisma_event* event) { delete static_cast<OwnedEvent*>(event); }

void melisma_stream_free(melisma_stream* stream) { delete stream; }
