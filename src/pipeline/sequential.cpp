// Sequential mode: each window starts where the last one's text ended, and is prompted with that.
#include <algorithm>
#include <list>

#include "pipeline/recording.h"
#include "pipeline/review.h"

namespace melisma {
namespace {

/// The reference has no other remedy than warmth, and keeps the last and wildest attempt.
class Warmer final : public Reviewer {
 public:
  explicit Warmer(std::shared_ptr<const Transcription> transcription)
      : transcription_(std::move(transcription)) {}

  bool after_decoding(WindowResult& result, Attempt& attempt) override {
    verdict = review(evidence_of(result, attempt, transcription_->settings.options));
    ++attempt.temperature;
    return verdict == Verdict::warmer;
  }

  Verdict verdict = Verdict::keep;

 private:
  std::shared_ptr<const Transcription> transcription_;
};

/// What goes on from one recording to the next.
struct Progress {
  std::map<AudioOrigin, std::optional<LanguageChoice>> languages;  ///< Unset until detected.
  std::vector<int32_t> tokens;                                     ///< Of all the segments.
};

/// Its frames and times count from the recording's start.
class RecordingPass {
 public:
  /// `next_start` is the frame of the whole audio at which the next recording starts.
  RecordingPass(StreamContext& stream, const Recording& recording, int64_t next_start,
                Progress& progress)
      : stream_(stream),
        recording_(recording),
        reader_(stream.recogniser.make_sequential_reader(stream.options(), recording.frames())),
        longest_(stream.abilities().longest_window),
        next_start_(next_start),
        language_(progress.languages.try_emplace(recording.origin(), stream.given_language())
                      .first->second),
        tokens_(progress.tokens) {}

  void transcribe() {
    const std::vector<FrameRange> ranges = recording_.ranges();
    if (ranges.empty()) return;
    detect_language(ranges[0]);
    for (size_t i = 0; i < ranges.size(); ++i) {
      const FrameRange& range = ranges[i];
      latest_ = i + 1 < ranges.size() ? seconds_of(ranges[i + 1].begin) : recording_.seconds();
      for (int64_t seek = range.begin; seek < range.end;) {
        // A window whose text ends where it starts would be decoded for ever.
        seek = std::max(seek + 1, transcribe_window({seek, std::min(seek + longest_, range.end)}));
        stream_.transcript().release(seconds_of(
            std::min(recording_.start() + std::min(seek, recording_.frames()), next_start_)));
      }
    }
  }

 private:
  Tensor features(const FrameRange& range) const {
    return recording_.features().slice(0, range.begin, range.end);
  }

  /// The reference listens to the first window, real silence included, whatever the clips.
  void detect_language(const FrameRange& first) {
    const int64_t begin = recording_.has_vad() ? first.begin : 0;
    const FrameRange heard{begin, std::min(begin + longest_, recording_.features().extent(0))};
    const bool is_first_window =
        heard == FrameRange{first.begin, std::min(first.begin + longest_, first.end)};
    if (language_ || is_first_window) return;
    language_ =
        stream_.wait(stream_.submit({.features = features(heard), .language_only = true})).language;
  }

  void emit(Segment segment) {
    const double offset = seconds_of(recording_.start());
    segment.seek += recording_.start();
    segment.start += offset;
    segment.end += offset;
    for (Word& word : segment.words) {
      word.start += offset;
      word.end += offset;
    }
    tokens_.insert(tokens_.end(), segment.tokens.begin(), segment.tokens.end());
    stream_.transcript().add(std::move(segment), recording_.origin(), language_->index,
                             std::min(offset + latest_, stream_.duration()));
  }

  /// Returns the frame at which to go on.
  int64_t transcribe_window(const FrameRange& window) {
    Prompts& prompts = stream_.prompts();
    const auto warmer = std::make_shared<Warmer>(stream_.transcription());
    const WindowResult result =
        stream_.wait(stream_.submit({.features = features(window),
                                     .start = window.begin,
                                     .attempt = {.language = language_,
                                                 .prompt = prompts.prompt(),
                                                 .prefix = prompts.take_prefix()},
                                     .reviewer = warmer}));
    language_ = result.language;
    stream_.transcript().heard(result.language, seconds_of(window.size()));
    if (warmer->verdict == Verdict::drop) return window.end;

    auto [segments, next_frame] = reader_->read(result, window);
    for (Segment& segment : segments) {
      prompts.remember(segment.tokens);
      emit(std::move(segment));
    }
    // Text from a high temperature would lead the next window astray.
    if (!stream_.options().condition_on_previous_text.value_or(true) || result.temperature > 0.5)
      prompts.forget();
    return next_frame;
  }

  StreamContext& stream_;
  const Recording& recording_;
  std::unique_ptr<SequentialReader> reader_;
  int64_t longest_;
  int64_t next_start_;
  std::optional<LanguageChoice>& language_;
  std::vector<int32_t>& tokens_;
  double latest_ = 0;  // A timestamp may run past its range, but not into the next or off the end.
};

class SequentialMode final : public StreamMode {
 public:
  explicit SequentialMode(StreamContext& stream) : stream_(stream) {}

  AudioSink& open(const AudioOrigin& origin, int64_t frame) override {
    // One party of a call is silent half the time, and the model fills silence with words.
    return recordings_.emplace_back(stream_, origin, frame,
                                    stream_.options().vad.value_or(origin.channel.has_value()));
  }

  void drain() override {
    for (; !recordings_.empty(); recordings_.pop_front()) {
      const Recording& recording = recordings_.front();
      if (last_origin_ && last_origin_ != recording.origin()) stream_.prompts().restart();
      last_origin_ = recording.origin();
      const auto next = std::next(recordings_.begin());
      RecordingPass(stream_, recording, next == recordings_.end() ? kNever : next->start(),
                    progress_)
          .transcribe();
    }
  }

  std::optional<std::string> text() const override {
    if (progress_.languages.size() > 1) return {};
    return stream_.vocabulary().decode(progress_.tokens);  // A character may span two segments.
  }

 private:
  StreamContext& stream_;
  std::list<Recording> recordings_;  // By their starts.
  std::optional<AudioOrigin> last_origin_;
  Progress progress_;
};

}  // namespace

std::unique_ptr<StreamMode> make_sequential_mode(StreamContext& stream) {
  return std::make_unique<SequentialMode>(stream);
}

}  // namespace melisma
