// Batched mode: independent windows cut at pauses, many of them in flight, results in order.
#include <algorithm>
#include <deque>
#include <list>

#include "pipeline/second_opinion.h"
#include "pipeline/stitcher.h"
#include "pipeline/window_cutter.h"

namespace melisma {
namespace {

/// A window waits for this many frames of audio for one that is sure of its language.
constexpr int64_t kLanguageWait = 60 * kFramesPerSecond;

struct Window {
  AudioOrigin origin;
  Tensor mel;  ///< Power.
  std::vector<int32_t> prefix;
  std::shared_ptr<ExcerptReviewer> reviewer = {};
  std::future<WindowResult> done = {};

  const Excerpt& excerpt() const { return reviewer->excerpt(); }
  ExcerptReviewer::Outcome& outcome() const { return reviewer->outcome(); }
};

class Flow {
 public:
  explicit Flow(Run& run)
      : run_(run), options_(run.options()), clips_(clip_frames(options_)), stitcher_(run) {}

  void transcribe() {
    run_.read(Fidelity::exact, [&](const AudioOrigin& origin, int64_t frame) -> AudioSink& {
      lanes_.remove_if([](const Lane& lane) { return lane.is_finished; });
      return lanes_.emplace_back(*this, origin, frame);
    });
    while (!in_flight_.empty()) collect_first();
    pass_on_unsettled(Excerpt::kNever);
    stitcher_.release(Excerpt::kNever);
  }

 private:
  /// Cuts what the clips take of one stretch of audio.
  struct Lane final : AudioSink {
    Lane(Flow& flow, const AudioOrigin& origin, int64_t frame)
        : flow(flow), origin(origin), position(frame * kFrameSamples) {}

    void push(std::span<const float> samples) override {
      while (!samples.empty() && clip < flow.clips_.size()) {
        const FrameRange range = flow.clips_[clip];
        const bool is_inside = position >= range.begin * kFrameSamples;
        const int64_t edge = (is_inside ? range.end : range.begin) * kFrameSamples;
        const auto taken =
            samples.first(std::clamp<int64_t>(edge - position, 0, std::ssize(samples)));
        if (is_inside && !taken.empty()) {
          if (!cutter) flow.open_cutter(*this);
          cutter->push(taken);
          flow.send_windows(*this);
        }
        position += std::ssize(taken);
        samples = samples.subspan(taken.size());
        if (!is_inside || position < edge) continue;
        close_cutter();
        ++clip;
      }
      flow.collect_finished();
    }

    void finish() override {
      close_cutter();
      is_finished = true;
    }

    void close_cutter() {
      if (!cutter) return;
      cutter->finish();
      flow.send_windows(*this);
      cutter.reset();
    }

    Flow& flow;
    AudioOrigin origin;
    int64_t position;  ///< In samples.
    size_t clip = 0;
    std::optional<WindowCutter> cutter;
    bool is_finished = false;
  };

  void open_cutter(Lane& lane) {
    lane.cutter.emplace(
        lane.position / kFrameSamples,
        options_.vad.value_or(true) ? std::optional(options_.vad_options) : std::nullopt,
        second_opinion_of(run_), run_.tally);
  }

  void send_windows(Lane& lane) {
    std::shared_ptr<LanguageTracker>& languages = trackers_[key_of(lane.origin)];
    if (!languages) languages = std::make_shared<LanguageTracker>();
    std::span<const float> samples;
    while (std::optional<Excerpt> excerpt = lane.cutter->next(samples)) {
      in_flight_.push_back(send({lane.origin, run_.mel_of(samples), run_.prompts().take_prefix()},
                                std::move(*excerpt), run_.given_language(), languages, {}));
    }
    // Reading runs ahead only as far as keeps the batch full, which is what bounds the memory.
    while (!in_flight_.empty() && (std::ssize(in_flight_) >= 2 * run_.scheduler.batch_size() ||
                                   !run_.scheduler.wants_more())) {
      if (run_.is_ready(in_flight_.front().done)) collect_first();
    }
  }

  /// `languages` decides, unless `language` is given.
  Window send(Window window, Excerpt excerpt, const std::optional<LanguageChoice>& language,
              std::shared_ptr<LanguageTracker> languages, ExcerptReviewer::Descent descent) {
    window.reviewer = std::make_shared<ExcerptReviewer>(
        run_.transcription(), run_.network.tokenizer, std::move(excerpt), run_.prompts().prompt(),
        language ? nullptr : std::move(languages), descent);
    window.done = run_.submit(
        {.mel = window.mel,
         .start = window.excerpt().start,
         .attempt = {.fold_padding = options_.fold_padding.value_or(run_.network.folds_well),
                     .levels = levels_of(window.excerpt()),
                     .language = language,
                     .prefix = window.prefix},
         .stretches = window.reviewer->stretches(),
         .reviewer = window.reviewer});
    return window;
  }

  void collect_finished() {
    while (!in_flight_.empty() && (in_flight_.front().done.wait_for(std::chrono::seconds(0)) ==
                                   std::future_status::ready)) {
      collect_first();
    }
    release();
  }

  void collect_first() {
    Window window = std::move(in_flight_.front());
    in_flight_.pop_front();
    run_.wait(std::move(window.done));
    const ExcerptReviewer::Outcome& outcome = window.outcome();
    if (!outcome.cuts.empty()) return split(window);

    const bool is_settled = outcome.language_is_settled && !outcome.reading.words.empty();
    pass_on_unsettled(window.excerpt().start - kLanguageWait);
    if (is_settled) language_ = outcome.reading.result.language;
    unsettled_.push_back(std::move(window));
    if (language_) pass_on_unsettled(Excerpt::kNever);
    release();
  }

  void split(const Window& window) {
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
      in_flight_.push_front(
          send({window.origin, window.mel.slice(0, range.begin, range.end),
                cut == 0 ? window.prefix : std::vector<int32_t>()},
               window.excerpt().part(range),
               listened ? std::nullopt : std::optional(outcome.reading.result.language),
               std::make_shared<LanguageTracker>(outcome.languages),
               window.reviewer->descent_of(range)));
    }
  }

  /// Those that end before a frame. A window that could not tell its language is transcribed again
  /// as if it followed the latest one that is settled, if it may be in that.
  void pass_on_unsettled(int64_t frame) {
    while (!unsettled_.empty() &&
           unsettled_.front().excerpt().start + unsettled_.front().excerpt().frames() < frame) {
      Window window = std::move(unsettled_.front());
      unsettled_.pop_front();
      ExcerptReviewer::Outcome& outcome = window.outcome();
      if (!outcome.language_is_settled && language_ &&
          language_->index != outcome.reading.result.language.index &&
          could_be(language_->index, outcome.listening, window.excerpt().speech_frames())) {
        redo_in(*language_, window);
      } else {
        stitcher_.add({window.origin, window.excerpt(), window.mel, std::move(outcome.reading)});
      }
    }
  }

  /// Does so at once, to keep the order.
  void redo_in(const LanguageChoice& language, const Window& window) {
    std::deque<Window> later = std::exchange(unsettled_, {});
    const size_t others = in_flight_.size();
    const int64_t held = held_from_;
    for (const Window& other : later) held_from_ = std::min(held_from_, other.excerpt().start);
    in_flight_.push_front(send({window.origin, window.mel, window.prefix}, window.excerpt(),
                               std::nullopt, std::make_shared<LanguageTracker>(language.index),
                               {}));
    while (in_flight_.size() > others) collect_first();
    held_from_ = held;
    unsettled_ = std::move(later);
  }

  /// Lets through what no later window can come before.
  void release() {
    int64_t frame = std::min(run_.position(), held_from_);
    for (const Lane& lane : lanes_) {
      if (lane.is_finished) continue;
      frame =
          std::min(frame, lane.cutter ? lane.cutter->position() : lane.position / kFrameSamples);
    }
    for (const Window& window : in_flight_) frame = std::min(frame, window.excerpt().start);
    pass_on_unsettled(frame - kLanguageWait);
    for (const Window& window : unsettled_) frame = std::min(frame, window.excerpt().start);
    stitcher_.release(frame);
  }

  Run& run_;
  const TranscribeOptions& options_;
  const std::vector<FrameRange> clips_;
  std::list<Lane> lanes_;
  std::map<OriginKey, std::shared_ptr<LanguageTracker>> trackers_;
  std::deque<Window> in_flight_;  // Those of an origin are in order, here and in the next.
  std::deque<Window> unsettled_;  // Done, before any language was settled.
  std::optional<LanguageChoice> language_;
  int64_t held_from_ = Excerpt::kNever;  // The earliest start of those that redo_in has put aside.
  Stitcher stitcher_;
};

}  // namespace

Transcript transcribe_batched(Run& run) {
  Flow(run).transcribe();
  return run.finish();
}

}  // namespace melisma
