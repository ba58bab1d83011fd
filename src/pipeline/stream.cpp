#include "melisma/stream.h"

#include <algorithm>
#include <deque>
#include <thread>
#include <utility>

#include "core/fail.h"
#include "pipeline/stream_context.h"

namespace melisma {
namespace {

using Kind = StreamEvent::Kind;

/// Speech on both sides of a hole of up to this many samples may share a window.
constexpr int64_t kLongestFilledHole = 10 * kSampleRate;
/// Pushing stops when this many samples wait, and resumes when they are this few: the two threads
/// then take turns seldom.
constexpr int64_t kMostWaiting = 6 * kSampleRate;
constexpr int64_t kFewWaiting = 2 * kSampleRate;
/// Both are so many times as large for a stream that has helpers to keep supplied.
constexpr int64_t kHelpedBacklog = 8;
/// A microphone cannot wait while a slow model catches up.
constexpr int64_t kMostWaitingLive = 60 * kSampleRate;
/// Plain samples are queued in blocks of up to this many.
constexpr size_t kBlockSamples = 2 * kSampleRate;
/// A longer timeout is cut to this, which overflows no clock.
constexpr std::chrono::milliseconds kLongestWait = std::chrono::years(100);

std::unique_ptr<StreamMode> make_mode(StreamContext& stream) {
  if (stream.settings().is_live) return make_live_mode(stream);
  auto mode = stream.settings().batched ? make_batched_mode(stream) : make_sequential_mode(stream);
  return stream.options().speakers.diarize ? with_speakers(stream, std::move(mode))
                                           : std::move(mode);
}

/// Gives a mode each origin's blocks as unbroken stretches. A short hole is filled with silence; a
/// long one ends a stretch.
class BlockJoiner {
 public:
  BlockJoiner(StreamContext& stream, StreamMode& mode) : stream_(stream), mode_(mode) {}

  void add(const AudioBlock& block) {
    end_ = std::max(end_, block.end());
    stream_.move_to(position_, end_);
    std::erase_if(stretches_, [&](const Stretch& stretch) {
      const bool is_over = block.start - stretch.end > kLongestFilledHole;
      if (is_over) stretch.sink->finish();
      return is_over;
    });
    position_ = block.start;
    stream_.move_to(position_, end_);
    if (block.samples.empty()) return;
    auto stretch = std::ranges::find(stretches_, block.origin, &Stretch::origin);
    if (stretch == stretches_.end()) {
      stretch = stretches_.insert(
          stretch, {block.origin, &mode_.open(block.origin, stream_.position()), position_});
    }
    if (position_ > stretch->end) stretch->sink->push(std::vector<float>(position_ - stretch->end));
    stretch->sink->push(block.samples);
    stretch->end = block.end();
  }

  void end_stretches() {
    position_ = end_;
    stream_.move_to(position_, end_);
    for (const Stretch& stretch : std::exchange(stretches_, {})) stretch.sink->finish();
  }

 private:
  struct Stretch {
    AudioOrigin origin;
    AudioSink* sink;
    int64_t end;
  };

  StreamContext& stream_;
  StreamMode& mode_;
  std::vector<Stretch> stretches_;
  int64_t position_ = 0;  // In samples, as is the next.
  int64_t end_ = 0;
};

}  // namespace

/// Two queues, and the thread between them.
class Stream::State {
 public:
  enum class Command { audio, flush, finish };

  State(std::shared_ptr<Engine> engine, const TranscribeOptions& options)
      : engine_(std::move(engine)),
        context_(*engine_, options, hooks(), [this](StreamEvent event) { post(std::move(event)); }),
        worker_([this] { work(); }) {}

  ~State() {
    cancel();
    worker_.join();
  }

  void push(std::span<const float> samples) {
    const std::lock_guard turn(pushing_);
    require_sound(samples, end_);
    do {
      const auto part = samples.first(std::min(samples.size(), kBlockSamples));
      samples = samples.subspan(part.size());
      enqueue(Command::audio, {{}, end_, {part.begin(), part.end()}});
    } while (!samples.empty());
  }

  void push(AudioBlock block) {
    const std::lock_guard turn(pushing_);
    require_sound(block.samples, block.start);
    const int64_t earliest = std::max(position_, ends_[block.origin]);
    if (block.start < (block.samples.empty() ? position_ : earliest) ||
        block.start >= kNever * kFrameSamples / 2) {
      fail(ErrorKind::audio, "a block starts at sample {}, where the audio has come to {}",
           block.start, earliest);
    }
    enqueue(Command::audio, std::move(block));
  }

  void end_stretches(Command command) {
    if (command == Command::flush && (context_.options().speakers.diarize || context_.script)) {
      fail(ErrorKind::invalid_argument,
           "a stream that diarizes or aligns knows its segments only at the end, so it cannot be "
           "flushed");
    }
    const std::lock_guard turn(pushing_);
    enqueue(command, {{}, end_});
  }

  bool wait_for_room(std::chrono::milliseconds timeout) {
    std::unique_lock lock(mutex_);
    room_.wait_for(lock, std::min(timeout, kLongestWait), [&] { return !is_full_ || failure_; });
    if (failure_) std::rethrow_exception(failure_);
    return !is_full_;
  }

  std::optional<StreamEvent> take(std::chrono::milliseconds timeout) {
    std::unique_lock lock(mutex_);
    const auto has_news = [&] { return !events_.empty() || failure_ || has_ended_; };
    if (timeout.count() > 0) news_.wait_for(lock, std::min(timeout, kLongestWait), has_news);
    if (!has_news()) return {};
    if (events_.empty()) {
      if (failure_) std::rethrow_exception(failure_);
      fail(ErrorKind::invalid_argument, "the stream has ended, and has no more events");
    }
    StreamEvent event = std::move(events_.front());
    events_.pop_front();
    return event;
  }

  void cancel() {
    fail_with(std::make_exception_ptr(Error(ErrorKind::cancelled, "cancelled")));
    const std::lock_guard lock(mutex_);
    events_.clear();
  }

 private:
  struct Input {
    Command command;
    AudioBlock block;
  };

  TranscribeHooks hooks() {
    return {.on_segment =
                [this](const Segment& segment) {
                  post({Kind::segment, segment});
                },
            .on_progress = [this](double done) { post({.kind = Kind::progress, .seconds = done}); },
            .on_warning =
                [this](const std::string& line) {
                  post({Kind::warning, {}, line});
                }};
  }

  int64_t backlog() const { return context_.helpers() > 0 ? kHelpedBacklog : 1; }

  /// Needs `pushing_`.
  void enqueue(Command command, AudioBlock block) {
    if (is_finished_) fail(ErrorKind::invalid_argument, "the stream's audio is already finished");
    std::unique_lock lock(mutex_);
    room_.wait(lock, [&] { return !is_full_ || command != Command::audio || failure_; });
    if (failure_) std::rethrow_exception(failure_);
    is_finished_ = command == Command::finish;
    position_ = block.start;
    end_ = std::max(end_, block.end());
    if (!block.samples.empty()) ends_[block.origin] = block.end();
    waiting_samples_ += std::ssize(block.samples);
    is_full_ |= waiting_samples_ >=
                (context_.settings().is_live ? kMostWaitingLive : kMostWaiting * backlog());
    inputs_.push_back({command, std::move(block)});
    lock.unlock();
    context_.transcription()->doorbell.ring();
  }

  std::optional<Input> dequeue() {
    const std::lock_guard lock(mutex_);
    if (inputs_.empty()) return {};
    Input input = std::move(inputs_.front());
    inputs_.pop_front();
    waiting_samples_ -= std::ssize(input.block.samples);
    if (is_full_ && (waiting_samples_ <= kFewWaiting * backlog() || context_.settings().is_live)) {
      is_full_ = false;
      room_.notify_all();
    }
    return input;
  }

  void post(StreamEvent event) {
    const std::lock_guard lock(mutex_);
    if (failure_) return;
    if (event.kind == Kind::progress && !events_.empty() && events_.back().kind == Kind::progress)
      events_.pop_back();
    has_ended_ = event.kind == Kind::end;
    events_.push_back(std::move(event));
    news_.notify_all();
  }

  /// The first failure stands.
  void fail_with(const std::exception_ptr& failure) {
    const std::lock_guard lock(mutex_);
    if (!failure_) failure_ = failure;
    context_.transcription()->abandoned = true;
    context_.transcription()->doorbell.ring();
    room_.notify_all();
    news_.notify_all();
  }

  void transcribe() {
    const std::unique_ptr<StreamMode> mode = make_mode(context_);
    BlockJoiner joiner(context_, *mode);
    Doorbell& doorbell = context_.transcription()->doorbell;
    while (true) {
      const uint64_t rings = doorbell.rings();
      context_.throw_if_cancelled();
      mode->collect();
      const std::optional<Input> input = dequeue();
      if (!input) {
        mode->catch_up();
        doorbell.wait(rings);
      } else if (input->command == Command::audio) {
        joiner.add(input->block);
      } else {
        joiner.end_stretches();
        mode->drain();
        if (input->command == Command::finish) break;
        context_.transcript().release(context_.duration());
        post({.kind = Kind::flushed, .seconds = context_.duration()});
      }
    }
    if (context_.script) context_.transcript().align(*context_.script, context_.duration());
    context_.tally.add(&TranscriberStats::audio_seconds, context_.duration());
    post({.kind = Kind::end,
          .seconds = context_.duration(),
          .transcript = context_.transcript().finish(context_.duration(), mode->text())});
  }

  void work() noexcept {
    try {
      transcribe();
    } catch (...) {
      fail_with(std::current_exception());
    }
  }

  // Held for a whole push, so that the parts of two do not mix. Positions are in samples.
  std::mutex pushing_;
  int64_t position_ = 0;  // No block may start before it.
  int64_t end_ = 0;
  std::map<AudioOrigin, int64_t> ends_;
  bool is_finished_ = false;

  std::mutex mutex_;
  std::condition_variable room_;
  std::condition_variable news_;
  std::deque<Input> inputs_;
  int64_t waiting_samples_ = 0;
  bool is_full_ = false;
  std::deque<StreamEvent> events_;
  bool has_ended_ = false;
  std::exception_ptr failure_;

  std::shared_ptr<Engine> engine_;
  StreamContext context_;
  std::thread worker_;
};

Stream::Stream(Transcriber& transcriber, const TranscribeOptions& options) {
  validate(options, transcriber.engine_->model);
  state_ = std::make_unique<State>(transcriber.engine_, options);
}

Stream::Stream(Stream&&) noexcept = default;
Stream& Stream::operator=(Stream&&) noexcept = default;
Stream::~Stream() = default;

void Stream::push(std::span<const float> samples) { state_->push(samples); }
void Stream::push(AudioBlock block) { state_->push(std::move(block)); }
void Stream::flush() { state_->end_stretches(State::Command::flush); }
void Stream::finish() { state_->end_stretches(State::Command::finish); }
void Stream::cancel() { state_->cancel(); }

bool Stream::wait_for_room(std::chrono::milliseconds timeout) {
  return state_->wait_for_room(timeout);
}

std::optional<StreamEvent> Stream::take(std::chrono::milliseconds timeout) {
  return state_->take(timeout);
}

StreamEvent Stream::take() {
  while (true) {
    if (std::optional<StreamEvent> event = take(kLongestWait)) return std::move(*event);
  }
}

}  // namespace melisma
