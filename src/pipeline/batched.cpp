// Batched mode: independent windows cut at pauses, many of them in flight, results in order.
#include <algorithm>
#include <deque>
#include <list>

#include "pipeline/doubtful_text.h"
#include "pipeline/script_forcer.h"
#include "pipeline/second_opinion.h"
#include "pipeline/stitcher.h"
#include "pipeline/window_cutter.h"

namespace melisma {
namespace {

/// A window waits for this many frames of audio for one that is sure of its language.
constexpr int64_t kLanguageWait = 60 * kFramesPerSecond;

struct Window {
  AudioOrigin origin;
  Tensor features;
  std::vector<int32_t> prefix;
  std::shared_ptr<ExcerptReviewer> reviewer = {};
  std::future<WindowResult> done = {};  ///< Invalid once it has been waited for.

  bool is_done() const {
    return !done.valid() || done.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }
  const Excerpt& excerpt() const { return reviewer->excerpt(); }
  ExcerptReviewer::Outcome& outcome() const { return reviewer->outcome(); }
};

/// Those of an origin are in order.
using Windows = std::deque<Window>;

class BatchedMode final : public StreamMode {
 public:
  explicit BatchedMode(StreamContext& stream)
      : stream_(stream), options_(stream.options()), clips_(stream.clips()), stitcher_(stream) {}

  AudioSink& open(const AudioOrigin& origin, int64_t frame) override {
    stretches_.remove_if([](const Stretch& stretch) { return stretch.is_finished; });
    return stretches_.emplace_back(*this, origin, frame);
  }

  void collect() override {
    while (!in_flight_.empty() && in_flight_.front().is_done()) {
      collect_first();
    }
    release();
  }

  void catch_up() override {
    for (Stretch& stretch : stretches_) {
      if (!stretch.cutter || stream_.helpers() == 0) continue;
      stretch.cutter->catch_up();
      send_windows(stretch);
    }
    release();
  }

  void drain() override {
    while (!in_flight_.empty()) collect_first();
    pass_on_unsettled(kNever);
    stitcher_.release(kNever);
  }

 private:
  /// Cuts what the clips take of one stretch of audio.
  struct Stretch final : AudioSink {
    Stretch(BatchedMode& mode, const AudioOrigin& origin, int64_t frame)
        : mode(mode), origin(origin), position(frame * kFrameSamples) {}

    void push(std::span<const float> samples) override {
      while (!samples.empty() && clip < mode.clips_.size()) {
        const FrameRange range = mode.clips_[clip];
        const bool is_inside = position >= range.begin * kFrameSamples;
        const int64_t edge = (is_inside ? range.end : range.begin) * kFrameSamples;
        const auto taken =
            samples.first(std::clamp<int64_t>(edge - position, 0, std::ssize(samples)));
        if (is_inside && !taken.empty()) {
          if (!cutter) mode.open_cutter(*this);
          cutter->push(taken);
          mode.send_windows(*this);
        }
        position += std::ssize(taken);
        samples = samples.subspan(taken.size());
        if (!is_inside || position < edge) continue;
        close_cutter();
        ++clip;
      }
    }

    void finish() override {
      close_cutter();
      is_finished = true;
    }

    void close_cutter() {
      if (!cutter) return;
      cutter->finish();
      mode.send_windows(*this);
      cutter.reset();
    }

    BatchedMode& mode;
    AudioOrigin origin;
    int64_t position;  ///< In samples.
    size_t clip = 0;
    std::optional<WindowCutter> cutter;
    bool is_finished = false;
  };

  void open_cutter(Stretch& stretch) {
    stretch.cutter.emplace(stretch.position / kFrameSamples, stream_.abilities().longest_window,
                           stream_.voice_detection(), second_opinion_of(stream_), stream_.tally,
                           stream_.helpers());
  }

  void send_windows(Stretch& stretch) {
    std::shared_ptr<LanguageTracker>& languages = trackers_[stretch.origin];
    if (!languages) languages = std::make_shared<LanguageTracker>();
    std::span<const float> samples;
    while (std::optional<Excerpt> excerpt = stretch.cutter->next(samples)) {
      in_flight_.push_back(
          send({stretch.origin, stream_.features_of(samples), stream_.prompts().take_prefix()},
               std::move(*excerpt), stream_.given_language(), languages, {}));
    }
    // Cutting runs ahead only as far as keeps the batch full, which is what bounds the memory.
    while (!in_flight_.empty() && (std::ssize(in_flight_) >= 2 * stream_.scheduler.batch_size() ||
                                   !stream_.scheduler.wants_more())) {
      const Window& first = in_flight_.front();
      if (first.is_done() || stream_.is_ready(first.done)) collect_first();
    }
  }

  /// `languages` decides, unless `language` is given.
  Window send(Window window, Excerpt excerpt, const std::optional<LanguageChoice>& language,
              std::shared_ptr<LanguageTracker> languages, ExcerptReviewer::Descent descent) {
    const Abilities& abilities = stream_.abilities();
    window.reviewer = std::make_shared<ExcerptReviewer>(
        stream_.transcription(), abilities, std::move(excerpt), stream_.prompts().prompt(),
        language ? nullptr : std::move(languages), descent);
    std::shared_ptr<Reviewer> reviewer = window.reviewer;
    if (stream_.script && abilities.forces)
      reviewer =
          std::make_shared<ScriptForcer>(window.reviewer, stream_.transcription(), stream_.script);
    window.done =
        stream_.submit({.features = window.features,
                        .start = window.excerpt().start,
                        .attempt = {.shortcuts = stream_.transcription()->settings.shortcuts,
                                    .levels = levels_of(window.excerpt()),
                                    .language = language,
                                    .prefix = window.prefix},
                        .stretches = window.reviewer->stretches(),
                        .silences = window.excerpt().silences(),
                        .reviewer = reviewer});
    return window;
  }

  /// Waits for the first window and takes it out. If it was split, its parts take its place.
  std::optional<Window> take_first(Windows& windows) {
    Window window = std::move(windows.front());
    windows.pop_front();
    if (window.done.valid()) stream_.wait(std::move(window.done));
    if (window.outcome().cuts.empty()) return window;
    window.outcome().cuts_are_a_trial ? try_parts(std::move(window), windows)
                                      : send_parts(window, windows);
    return {};
  }

  /// Waits for the window's parts, and puts either them or it back, done.
  void try_parts(Window window, Windows& windows) {
    Windows pending;
    Windows parts;
    std::vector<AlignedWord> words;
    send_parts(window, pending);
    while (!pending.empty()) {
      std::optional<Window> part = take_first(pending);
      if (!part) continue;
      std::ranges::copy(part->outcome().reading.words, std::back_inserter(words));
      parts.push_front(std::move(*part));
    }
    if (is_better(words, window.outcome().reading.words)) {
      std::ranges::move(parts, std::front_inserter(windows));
    } else {
      window.outcome().cuts.clear();
      windows.push_front(std::move(window));
    }
  }

  void send_parts(const Window& window, Windows& windows) {
    const ExcerptReviewer::Outcome& outcome = window.outcome();
    const int64_t padding = nearest_frame(options_.vad_options.padding);
    const bool listened = !outcome.listening.languages.empty();
    for (auto cut = std::ssize(outcome.cuts); cut >= 0; --cut) {
      const FrameRange side{cut > 0 ? outcome.cuts[cut - 1] : 0, cut < std::ssize(outcome.cuts)
                                                                     ? outcome.cuts[cut]
                                                                     : window.excerpt().frames()};
      const std::vector<FrameRange> speech = regions_within(window.excerpt().speech, side);
      if (speech.empty()) continue;
      const FrameRange range =
          FrameRange{speech.front().begin - padding, speech.back().end + padding}
              .shifted(side.begin)
              .within(side);
      windows.push_front(
          send({window.origin, window.features.slice(0, range.begin, range.end),
                cut == 0 ? window.prefix : std::vector<int32_t>()},
               window.excerpt().part(range),
               listened ? std::nullopt : std::optional(outcome.reading.result.language),
               std::make_shared<LanguageTracker>(outcome.languages),
               window.reviewer->descent_of(range)));
    }
  }

  void note_language(const Window& window) {
    const ExcerptReviewer::Outcome& outcome = window.outcome();
    if (outcome.language_is_settled && !outcome.reading.words.empty())
      language_ = outcome.reading.result.language;
  }

  void collect_first() {
    std::optional<Window> window = take_first(in_flight_);
    if (!window) return;
    pass_on_unsettled(window->excerpt().start - kLanguageWait);
    note_language(*window);
    unsettled_.push_back(std::move(*window));
    if (language_) pass_on_unsettled(kNever);
    release();
  }

  /// Those that end before a frame.
  void pass_on_unsettled(int64_t frame) {
    for (; !unsettled_.empty(); unsettled_.pop_front()) {
      const Excerpt& excerpt = unsettled_.front().excerpt();
      if (excerpt.start + excerpt.frames() >= frame) return;
      pass_on(unsettled_.front());
    }
  }

  /// A window that could not tell its language, and may be in the latest that is settled, is first
  /// transcribed again as if it followed that. This waits for it, to keep the order.
  void pass_on(const Window& window) {
    ExcerptReviewer::Outcome& outcome = window.outcome();
    if (outcome.language_is_settled || !language_ ||
        language_->index == outcome.reading.result.language.index ||
        !could_be(language_->index, outcome.listening, window.excerpt().speech_frames())) {
      return stitcher_.add(
          {window.origin, window.excerpt(), window.features, std::move(outcome.reading)});
    }
    Windows again;
    again.push_back(send({window.origin, window.features, window.prefix}, window.excerpt(),
                         std::nullopt, std::make_shared<LanguageTracker>(language_->index), {}));
    while (!again.empty()) {
      if (const std::optional<Window> part = take_first(again)) {
        note_language(*part);
        pass_on(*part);
      }
    }
  }

  /// Lets through what no later window can come before.
  void release() {
    int64_t frame = stream_.position();
    for (const Stretch& stretch : stretches_) {
      if (stretch.is_finished) continue;
      frame = std::min(
          frame, stretch.cutter ? stretch.cutter->position() : stretch.position / kFrameSamples);
    }
    for (const Window& window : in_flight_) frame = std::min(frame, window.excerpt().start);
    pass_on_unsettled(frame - kLanguageWait);
    for (const Window& window : unsettled_) frame = std::min(frame, window.excerpt().start);
    stitcher_.release(frame);
  }

  StreamContext& stream_;
  const TranscribeOptions& options_;
  const std::vector<FrameRange> clips_;
  std::list<Stretch> stretches_;
  std::map<AudioOrigin, std::shared_ptr<LanguageTracker>> trackers_;
  Windows in_flight_;
  Windows unsettled_;  // Done, before any language was settled.
  std::optional<LanguageChoice> language_;
  Stitcher stitcher_;
};

}  // namespace

std::unique_ptr<StreamMode> make_batched_mode(StreamContext& stream) {
  return std::make_unique<BatchedMode>(stream);
}

}  // namespace melisma
