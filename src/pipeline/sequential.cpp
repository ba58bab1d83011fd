// openai/whisper's loop over long audio.
#include <algorithm>
#include <cmath>
#include <list>

#include "core/strip.h"
#include "decode/segments.h"
#include "decode/words.h"
#include "pipeline/hallucinations.h"
#include "pipeline/recording.h"
#include "pipeline/review.h"

namespace melisma {
namespace {

/// The reference has no other remedy than warmth, and keeps the last and wildest attempt.
class Warmer final : public Reviewer {
 public:
  explicit Warmer(std::shared_ptr<const Transcription> transcription)
      : transcription_(std::move(transcription)) {}

  bool after_decoding(const WindowResult& result, Attempt& attempt) override {
    verdict = review(evidence_of(result, attempt, transcription_->settings.options));
    ++attempt.temperature;
    return verdict == Verdict::warmer;
  }

  Verdict verdict = Verdict::keep;

 private:
  std::shared_ptr<const Transcription> transcription_;
};

std::optional<double> end_of_words(const std::vector<Segment>& segments) {
  for (auto segment = segments.rbegin(); segment != segments.rend(); ++segment) {
    if (!segment->words.empty()) return segment->words.back().end;
  }
  if (segments.empty()) return {};
  return segments.back().end;
}

/// Over one recording. Its frames and times count from that recording's start.
class Loop {
 public:
  /// `language` is detected unless it is set. `next_start` is the frame of the whole audio at which
  /// the next recording starts. `tokens` gets those of the segments.
  Loop(Run& run, const Recording& recording, std::optional<LanguageChoice>& language,
       int64_t next_start, std::vector<int32_t>& tokens)
      : run_(run),
        options_(run.options()),
        tokenizer_(run.network.tokenizer),
        recording_(recording),
        log_mel_(recording.log_mel()),
        frames_(recording.frames()),
        language_(language),
        next_start_(next_start),
        tokens_(tokens) {}

  void transcribe() {
    const std::vector<FrameRange> ranges = recording_.ranges();
    if (ranges.empty()) return;
    detect_language(ranges[0]);
    for (size_t i = 0; i < ranges.size(); ++i) {
      const FrameRange& range = ranges[i];
      latest_ = i + 1 < ranges.size() ? seconds_of(ranges[i + 1].begin) : recording_.seconds();
      for (int64_t seek = range.begin; seek < range.end;) {
        // A window whose text ends where it starts would be decoded for ever.
        seek = std::max(seek + 1,
                        transcribe_window({seek, std::min(seek + kWindowFrames, range.end)}));
        run_.transcript().release(
            seconds_of(std::min(recording_.start() + std::min(seek, frames_), next_start_)));
      }
    }
  }

 private:
  /// The reference listens to the first 30 s, real silence included, whatever the clips.
  void detect_language(const FrameRange& first) {
    const int64_t begin = recording_.has_vad() ? first.begin : 0;
    const FrameRange heard{begin, std::min(begin + kWindowFrames, log_mel_.extent(0))};
    const bool is_first_window =
        heard == FrameRange{first.begin, std::min(first.begin + kWindowFrames, first.end)};
    if (language_ || is_first_window) return;
    language_ = run_.wait(run_.submit({.mel = log_mel_.slice(0, heard.begin, heard.end),
                                       .language_only = true}))
                    .language;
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
    run_.transcript().add(std::move(segment), recording_.origin(), language_->index,
                          std::min(offset + latest_, run_.duration()));
  }

  /// Returns the frame at which to go on.
  int64_t transcribe_window(const FrameRange& window) {
    const auto warmer = std::make_shared<Warmer>(run_.transcription());
    const WindowResult result =
        run_.wait(run_.submit({.mel = log_mel_.slice(0, window.begin, window.end),
                               .start = window.begin,
                               .attempt = {.language = language_,
                                           .prompt = run_.prompts().prompt(),
                                           .prefix = run_.prompts().take_prefix()},
                               .reviewer = warmer}));
    language_ = result.language;
    run_.transcript().heard(result.language, seconds_of(window.size()));
    if (warmer->verdict == Verdict::drop) return window.end;

    auto [segments, frames_used] =
        cut_at_timestamps(tokenizer_, result, window.begin, window.size());
    int64_t next = window.begin + frames_used;
    if (options_.word_timestamps) next = time_words(result, window, segments).value_or(next);

    for (Segment& segment : segments) {
      if (segment.start == segment.end || strip(segment.text).empty()) {
        segment.text.clear();
        segment.tokens.clear();
        segment.token_logprobs.clear();
        segment.words.clear();
      }
      run_.prompts().remember(segment.tokens);
      emit(std::move(segment));
    }
    // Text from a high temperature would lead the next window astray.
    if (!options_.condition_on_previous_text.value_or(true) || result.temperature > 0.5)
      run_.prompts().forget();
    return next;
  }

  /// Returns the frame at which to go on, where the words know better than the timestamp tokens.
  std::optional<int64_t> time_words(const WindowResult& result, const FrameRange& window,
                                    std::vector<Segment>& segments) {
    add_words(run_.settings(), tokenizer_, result, speech_end_, segments);
    const std::optional<double> threshold = options_.hallucination_silence_threshold;
    const double end = end_of_words(segments).value_or(0);
    std::optional<int64_t> next;
    if (!has_lone_ending(result.hypothesis.tokens, tokenizer_.special()) &&
        end > seconds_of(window.begin)) {
      const bool little_is_left =
          threshold && seconds_of(window.begin + kWindowFrames) - end <= *threshold;
      next = little_is_left ? window.end : nearest_frame(end);
    }
    if (threshold) {
      if (const auto resume = SilenceRule{*threshold, window, frames_, speech_end_}.apply(segments))
        next = resume;
    }
    speech_end_ = end_of_words(segments).value_or(speech_end_);
    return next;
  }

  Run& run_;
  const TranscribeOptions& options_;
  const Tokenizer& tokenizer_;
  const Recording& recording_;
  const Tensor& log_mel_;
  int64_t frames_;
  std::optional<LanguageChoice>& language_;
  int64_t next_start_;
  std::vector<int32_t>& tokens_;
  double speech_end_ = 0;
  double latest_ = 0;  // A timestamp may run past its range, but not into the next or off the end.
};

}  // namespace

Transcript transcribe_sequential(Run& run) {
  std::list<Recording> recordings;  // By their starts.
  run.read(Fidelity::reference, [&](const AudioOrigin& origin, int64_t frame) -> AudioSink& {
    // One party of a call is silent half the time, and the model fills silence with words.
    return recordings.emplace_back(run, origin, frame,
                                   run.options().vad.value_or(origin.channel.has_value()));
  });
  std::map<OriginKey, std::optional<LanguageChoice>> languages;
  std::vector<int32_t> tokens;
  for (; !recordings.empty(); recordings.pop_front()) {
    const Recording& recording = recordings.front();
    const auto next = std::next(recordings.begin());
    auto& language =
        languages.try_emplace(key_of(recording.origin()), run.given_language()).first->second;
    Loop(run, recording, language, next == recordings.end() ? Excerpt::kNever : next->start(),
         tokens)
        .transcribe();
    if (next != recordings.end() && next->origin() != recording.origin()) run.prompts().restart();
  }
  if (languages.size() > 1) return run.finish();
  return run.finish(run.network.tokenizer.decode(tokens));  // A character may span two segments.
}

}  // namespace melisma
