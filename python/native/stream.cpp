// Streams. No wait holds the GIL, or goes long without a look for signals.
#include "melisma/stream.h"

#include <set>
#include <shared_mutex>

#include "engine.h"

namespace melisma::python {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// A push of no more than this does not wait, once there is room.
constexpr size_t kPushSamples = kSampleRate;

nb::tuple as_tuple(const StreamEvent& event) {
  switch (event.kind) {
    case StreamEvent::Kind::segment:
      return nb::make_tuple("segment", event.seconds, to_python(event.segment));
    case StreamEvent::Kind::partial:
      return nb::make_tuple("partial", event.seconds, to_python(event.segment));
    case StreamEvent::Kind::final:
      return nb::make_tuple("final", event.seconds, to_python(event.segment));
    case StreamEvent::Kind::speech_start:
      return nb::make_tuple("speech_start", event.seconds, nb::none());
    case StreamEvent::Kind::speech_end:
      return nb::make_tuple("speech_end", event.seconds, nb::none());
    case StreamEvent::Kind::warning:
      return nb::make_tuple("warning", event.seconds, message_text(event.warning.c_str()));
    case StreamEvent::Kind::progress:
      return nb::make_tuple("progress", event.seconds, nb::none());
    case StreamEvent::Kind::flushed:
      return nb::make_tuple("flushed", event.seconds, nb::none());
    case StreamEvent::Kind::end:
      break;
  }
  return nb::make_tuple("end", event.seconds, to_python(event.transcript));
}

/// A stream that can be closed while other threads use it.
class SharedStream {
 public:
  SharedStream(Transcriber& transcriber, const TranscribeOptions& options)
      : stream_(std::in_place, transcriber, options) {}

  /// A forked child has none of its threads, and may have its locks in any state.
  bool is_inherited() const { return getpid() != owner_; }

  /// Needs the GIL, and runs `work` without it.
  auto use(const auto& work) {
    if (is_inherited()) throw std::runtime_error("a stream cannot be used after fork");
    const ReleasedGil released;
    const std::shared_lock lock(mutex_);
    if (!stream_) fail(ErrorKind::cancelled, "cancelled");
    return work(*stream_);
  }

  /// Returns when its thread has ended.
  void close() {
    if (is_inherited()) return;
    if (const std::shared_lock lock(mutex_); stream_) stream_->cancel();
    const std::lock_guard lock(mutex_);
    stream_.reset();
  }

 private:
  pid_t owner_ = getpid();
  std::shared_mutex mutex_;
  std::optional<Stream> stream_;
};

/// Those that Python still holds. The GIL guards it, and it is never deleted.
std::set<SharedStream*>& live_streams() {
  static auto* streams = new std::set<SharedStream*>;
  return *streams;
}

class PythonStream {
 public:
  PythonStream(const Engine& engine, const Options& options)
      : stream_(new SharedStream(*engine.transcriber(), options.transcribe)) {
    live_streams().insert(stream_);
  }
  PythonStream(const PythonStream&) = delete;
  ~PythonStream() {
    cancel();
    live_streams().erase(stream_);
    if (!stream_->is_inherited()) delete stream_;
  }

  void push(const Samples& array) {
    std::span rest(array.data(), array.size());
    bool was_pushed = false;
    while (!was_pushed || !rest.empty()) {
      answer_signals();
      stream_->use([&](Stream& stream) {
        if (!stream.wait_for_room(kSignalPollTime)) return;
        const auto piece = rest.first(std::min(rest.size(), kPushSamples));
        stream.push(piece);
        rest = rest.subspan(piece.size());
        was_pushed = true;
      });
    }
  }

  void flush() { stream_->use(std::mem_fn(&Stream::flush)); }
  void finish() { stream_->use(std::mem_fn(&Stream::finish)); }

  void cancel() {
    const ReleasedGil released;
    stream_->close();
  }

  /// (kind, seconds, its segment, warning or transcript), or None.
  nb::object take(double timeout) {
    const Clock::time_point start = Clock::now();
    Seconds left(timeout);
    do {
      answer_signals();
      const auto wait =
          std::chrono::ceil<std::chrono::milliseconds>(std::min<Seconds>(left, kSignalPollTime));
      const auto event = stream_->use([&](Stream& stream) { return stream.take(wait); });
      if (event) return as_tuple(*event);
      left = Seconds(timeout) - (Clock::now() - start);
    } while (left.count() > 0);
    return nb::none();
  }

 private:
  SharedStream* stream_;  // Owned, except in a forked child.
};

}  // namespace

void close_streams() {
  for (SharedStream* stream : live_streams()) stream->close();
}

void bind_streams(nb::module_& module) {
  nb::class_<PythonStream>(module, "Stream")
      .def(nb::init<const Engine&, const Options&>())
      .def("push", &PythonStream::push, nb::arg().noconvert())
      .def("flush", &PythonStream::flush)
      .def("finish", &PythonStream::finish)
      .def("cancel", &PythonStream::cancel)
      .def("take", &PythonStream::take);
}

}  // namespace melisma::python
