// Batched mode: independent windows cut at pauses, many of them in flight, results in order.
#include <cmath>
#include <deque>

#include "core/strip.h"
#include "decode/segments.h"
#include "pipeline/lost_speech.h"
#include "pipeline/run.h"
#include "pipeline/subtitles.h"
#include "pipeline/word_placement.h"

namespace melisma {
namespace {

/// Lost speech may be music that will never give words, so it gets no more splits than this.
constexpr int kMaxRetries = 2;
/// No shorter window is split; nobody speaks so fast.
constexpr int64_t kMinSplitFrames = kFramesPerSecond;

struct Window {
  Excerpt excerpt;
  WindowRequest request;
  int retries = 0;
  std::future<WindowResult> result = {};
};

class Flow {
 public:
  explicit Flow(Run& run) : run_(run), options_(run.options()) {}

  void transcribe() {
    const auto vad =
        options_.vad.value_or(true) ? std::optional(options_.vad_options) : std::nullopt;
    std::span<const float> unread = run_.read();
    const auto take_until = [&](int64_t frame) {
      if (unread.empty()) unread = run_.read();
      const int64_t wanted = frame * kFrameSamples - (run_.position() - std::ssize(unread));
      const auto taken = unread.first(std::clamp<int64_t>(wanted, 0, std::ssize(unread)));
      unread = unread.subspan(taken.size());
      return taken;
    };
    for (const FrameRange& clip : clip_frames(options_)) {
      while (!take_until(clip.begin).empty()) continue;
      WindowCutter cutter(clip.begin, vad, run_.tally);
      for (auto samples = take_until(clip.end); !samples.empty(); samples = take_until(clip.end)) {
        cutter.push(samples);
        send_windows(cutter);
      }
      cutter.finish();
      send_windows(cutter);
    }
    while (!run_.read().empty()) collect_finished();  // For the duration.
    while (!in_flight_.empty()) collect_first();
  }

 private:
  void send_windows(WindowCutter& cutter) {
    while (std::optional<Excerpt> excerpt = cutter.next(samples_)) {
      WindowRequest request{
          .log_mel = log_mel_of(samples_),
          .prompt = run_.prompts().prompt(),
          .prefix = run_.prompts().take_prefix(),
          .fold_padding = options_.fold_padding.value_or(run_.network.folds_well)};
      in_flight_.push_back(send({std::move(*excerpt), std::move(request)}));
    }
    collect_finished();
    // Reading runs ahead only as far as keeps the batch full, which is what bounds the memory.
    while (!in_flight_.empty() && (std::ssize(in_flight_) >= 2 * run_.scheduler.batch_size() ||
                                   !run_.scheduler.wants_more())) {
      if (run_.is_ready(in_flight_.front().result)) collect_first();
    }
  }

  Tensor log_mel_of(std::span<const float> samples) {
    const Tally::Timer timer(run_.tally, &TranscriberStats::log_mel_seconds);
    LogMel log_mel(run_.network.device, run_.network.shape.mels);
    log_mel.push(samples);
    return log_mel.finish();
  }

  Window send(Window window) {
    window.request.start = window.excerpt.start;
    window.request.can_split = window.excerpt.frames() >= kMinSplitFrames;
    window.result = run_.submit(window.request);
    return window;
  }

  void collect_finished() {
    while (!in_flight_.empty() && in_flight_.front().result.wait_for(std::chrono::seconds(0)) ==
                                      std::future_status::ready) {
      collect_first();
    }
  }

  void collect_first() {
    Window window = std::move(in_flight_.front());
    in_flight_.pop_front();
    const WindowResult result = run_.wait(std::move(window.result));
    std::vector<AlignedWord> words =
        split_words(run_.network.tokenizer, result.alignment, result.language.index);
    join_punctuation(options_, words);
    move_onto_speech(window.excerpt, words);
    if (const std::optional<int64_t> cut = where_to_split(window, result, words)) {
      return split(window, result, *cut);
    }
    emit(window.excerpt, result, words);
    run_.report_progress(seconds_of(window.excerpt.start + window.excerpt.frames()));
  }

  std::optional<int64_t> where_to_split(Window& window, const WindowResult& result,
                                        std::span<const AlignedWord> words) const {
    const Excerpt& excerpt = window.excerpt;
    const int64_t frames = excerpt.frames();
    if (result.is_silent || !window.request.can_split) return {};
    if (result.wants_split) return excerpt.best_cut({frames / 3, frames * 2 / 3});
    if (window.retries++ >= kMaxRetries) return {};
    return cut_at_lost_speech(excerpt, words, options_.vad.value_or(true));
  }

  void split(const Window& window, const WindowResult& result, int64_t cut) {
    const int64_t padding = nearest_frame(options_.vad_options.padding);
    for (const FrameRange side : {FrameRange{cut, window.excerpt.frames()}, FrameRange{0, cut}}) {
      const std::vector<FrameRange> speech = window.excerpt.part(side).speech;
      if (speech.empty()) continue;
      const FrameRange range{side.begin + std::max<int64_t>(0, speech.front().begin - padding),
                             std::min(side.end, side.begin + speech.back().end + padding)};
      Window part{window.excerpt.part(range), window.request, window.retries};
      part.request.log_mel = window.request.log_mel.slice(0, range.begin, range.end);
      part.request.language = result.language;
      if (side.begin > 0) part.request.prefix.clear();
      in_flight_.push_front(send(std::move(part)));
    }
  }

  void emit(const Excerpt& excerpt, const WindowResult& result,
            std::span<const AlignedWord> words) {
    const auto absolute = [&](double seconds) {
      return seconds_of(excerpt.start + nearest_frame(seconds));
    };

    std::span<const AlignedWord> rest = words;
    size_t first_token = 0;
    for (const size_t count : group_words(words)) {
      std::vector<Word> timed;
      size_t end_token = first_token;
      for (const AlignedWord& word : rest.first(count)) {
        timed.push_back({word.text, absolute(word.start), absolute(word.end), word.probability});
        end_token += word.token_count;
      }
      Segment segment =
          make_segment(run_.network.tokenizer, result, excerpt.start, first_token, end_token);
      segment.start = timed.front().start;
      segment.end = timed.back().end;
      segment.words = std::move(timed);
      run_.heard(result.language, segment.tokens.size());
      if (!strip(segment.text).empty())
        run_.emit(std::move(segment), seconds_of(excerpt.start + excerpt.frames()));
      rest = rest.subspan(count);
      first_token = end_token;
    }
  }

  Run& run_;
  const TranscribeOptions& options_;
  std::deque<Window> in_flight_;  // In the order of the audio.
  std::vector<float> samples_;
};

}  // namespace

void transcribe_batched(Run& run) { Flow(run).transcribe(); }

}  // namespace melisma
