#include "pipeline/live_voice.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "pipeline/live_policy.h"
#include "pipeline/second_opinion.h"
#include "pipeline/unheard.h"
#include "text/sentences.h"

namespace melisma {
namespace {

/// The share of the latency that passes between hearings.
constexpr double kPace = 0.4;

// In frames.
/// Audio that is heard again is cut back when it is longer than this, to no less than the next.
constexpr int64_t kMostContext = 15 * kFramesPerSecond;
constexpr int64_t kLeastContext = 6 * kFramesPerSecond;
/// When audio comes faster than it is heard, so much is heard at a time.
constexpr int64_t kMostUnheard = 12 * kFramesPerSecond;
/// A review is dear, and music may ask for one again and again.
constexpr int64_t kReviewSpacing = 2 * kFramesPerSecond;
/// After so much speech, or so long a pause, the likeliest language stands, however unsure it is.
constexpr int64_t kLongestLanguageWait = 3 * kFramesPerSecond;
/// A word that attention places this near to the end of the audio is a guess at what will come.
constexpr double kGuessSeconds = 0.1;

}  // namespace

LiveVoice::LiveVoice(StreamContext& stream, const AudioOrigin& origin, int64_t first_frame,
                     LanguageTracker& languages, std::function<void(double)> on_lag)
    : stream_(stream),
      origin_(origin),
      first_frame_(first_frame),
      languages_(languages),
      on_lag_(std::move(on_lag)),
      track_(stream.voice_detection(), second_opinion_of(stream), stream.tally) {}

void LiveVoice::push(std::span<const float> samples) {
  while (!samples.empty()) {
    const auto second = samples.first(std::min<size_t>(samples.size(), kSampleRate));
    samples = samples.subspan(second.size());
    track_.push(second);
    track_.seek_whispers();
    if (track_.now() - heard_until_ >= kMostUnheard) advance(false);
  }
}

void LiveVoice::finish() {
  advance(true);
  is_finished_ = true;
}

int64_t LiveVoice::position() const {
  return first_frame_ + (unwritten_.empty() ? std::max(start_, nearest_frame(final_until_))
                                            : nearest_frame(unwritten_[0].start));
}

int64_t LiveVoice::closing_pause() const {
  const int64_t pause = nearest_frame(stream_.options().end_pause);
  return language_is_settled_ ? pause : std::max(pause, kLongestLanguageWait);
}

std::optional<FrameRange> LiveVoice::utterance() const {
  const std::vector<FrameRange>& speech = track_.speech();
  if (speech.empty())
    return is_speaking_ ? std::optional(FrameRange{start_, start_}) : std::nullopt;
  return first_utterance(speech, closing_pause(), is_speaking_ ? heard_until_ : 0);
}

void LiveVoice::move_start(int64_t frame) {
  start_ = std::max(start_, frame);
  track_.forget_before(start_);
}

void LiveVoice::advance(bool is_at_end) {
  using enum StreamEvent::Kind;
  const TranscribeOptions& options = stream_.options();
  const int64_t padding = nearest_frame(options.vad_options.padding);
  const int64_t now = track_.now();
  while (const std::optional<FrameRange> speech = utterance()) {
    if (!std::exchange(is_speaking_, true)) {
      move_start(speech->begin - padding);
      heard_until_ = speech->begin;
      stream_.post({.kind = speech_start, .seconds = seconds_of(first_frame_ + speech->begin)});
    }
    const int64_t pause = closing_pause();
    const bool is_over = is_at_end || now - speech->end >= pause;
    if (!is_over && now - heard_until_ < nearest_frame(kPace * options.latency)) return;
    on_lag_(seconds_of(now - heard_until_));
    if (!is_over) return hear_until(now, false);

    hear_until(std::min(now, speech->end + std::min(padding, pause)), true);
    is_speaking_ = false;
    stream_.post({.kind = speech_end, .seconds = seconds_of(first_frame_ + speech->end)});
  }
  move_start(track_.settled() - padding);
  heard_until_ = now;
}

void LiveVoice::start_afresh(int64_t end) {
  if (known_.empty()) return;
  move_start(std::min(nearest_frame(final_until_), end));
  known_.clear();
}

void LiveVoice::make_room(int64_t end) {
  const Abilities& abilities = stream_.abilities();
  const auto is_too_wordy = [&] {
    size_t tokens = 0;
    for (const AlignedWord& word : known_) tokens += word.tokens.size();
    return abilities.prefix_tokens > 0 && 2 * tokens > abilities.prefix_tokens;
  };
  const int64_t known_end = std::min(end, nearest_frame(final_until_));
  if (known_end - start_ > kMostContext || is_too_wordy()) {
    const size_t count = count_to_forget(known_, seconds_of(known_end - 2 * kMostContext / 3),
                                         seconds_of(known_end - kLeastContext));
    if (count > 0) {
      const int64_t cut = nearest_frame(std::midpoint(known_[count - 1].end, known_[count].start));
      move_start(std::min(cut, end));
      known_.erase(known_.begin(), known_.begin() + static_cast<ptrdiff_t>(count));
    }
  }
  if (end - start_ > abilities.longest_window || is_too_wordy()) start_afresh(end);
}

void LiveVoice::hear_until(int64_t end, bool is_over) {
  const int64_t longest = stream_.abilities().longest_window;
  make_room(end);
  while (end - start_ > longest) {  // Nothing has become final for a whole window.
    const int64_t cut =
        start_ + track_.excerpt({start_, start_ + longest}).best_cut({longest / 2, longest});
    hear_until(cut, true);
  }
  const double earlier_end = seconds_of(std::exchange(heard_until_, end));
  const auto hear = [&] {
    if (regions_within(track_.speech(), {start_, end}).empty()) return LiveReading();
    return hear_quickly(stream_, track_, {start_, end}, known_, latest_.language, languages_);
  };
  LiveReading reading = hear();
  // A model that is led up to the end of a sentence may stop there, or pass over a repetition.
  const bool skips = reading.skips_a_moment && is_over;
  const bool is_led = stream_.abilities().prefix_tokens > 0;
  if ((reading.needs_review || (skips && is_led)) && !known_.empty()) {
    start_afresh(end);
    reading = hear();
  }
  language_is_settled_ = reading.language_is_settled;
  const int64_t speech = track_.excerpt({start_, end}).speech_frames();
  // With no final word, only a review can tell a short reply from a noise.
  if (is_over ? reading.needs_review || (known_.empty() && speech > 0)
              : reading.needs_review && end - reviewed_until_ >= kReviewSpacing) {
    const Listening listening = reading.result.listening;
    reading = hear_with_review(stream_, track_, {start_, end}, reading.result.language);
    reading.result.listening = listening;
    reviewed_until_ = end;
  }

  std::vector<AlignedWord>& words = reading.words;
  if (!is_led) keep_passed_over(tail_, earlier_end, words);
  size_t count = words.size();
  if (!is_over) {
    std::erase_if(words,
                  [&](const Word& word) { return word.start > seconds_of(end) - kGuessSeconds; });
    const bool may_settle =
        !reading.needs_review && (reading.language_is_settled || speech >= kLongestLanguageWait);
    count = may_settle ? count_final(words, tail_, seconds_of(end), stream_.options().latency) : 0;
  }
  const Listening& listening = reading.result.listening;
  if (is_over && !listening.languages.empty()) languages_.decide(listening, speech);
  make_final(reading, count, is_over ? end : 0);
  write_segments(is_over);
  if (is_over) {  // Words from before a long pause make the model no better.
    known_.clear();
    move_start(end);
  }

  const bool had_tail = !tail_.empty();
  tail_.assign(words.begin() + static_cast<ptrdiff_t>(count), words.end());
  if (!had_tail && tail_.empty()) return;
  Segment partial = segment_of(tail_);
  stream_.transcript().label(partial, origin_, reading.result.language.index);
  stream_.post({StreamEvent::Kind::partial, std::move(partial)});
}

/// Speech before `end`, or before the last of the words, that has none will get none.
void LiveVoice::make_final(const LiveReading& reading, size_t count, int64_t end) {
  std::vector<AlignedWord> words(reading.words.begin(),
                                 reading.words.begin() + static_cast<ptrdiff_t>(count));
  if (count > 0) end = std::max(end, nearest_frame(words.back().end));
  for (const FrameRange& lost : reading.lost) {
    int64_t covered = 0;  // By words of an earlier hearing.
    for (const Word& word : reading.words)
      covered += lost.within({nearest_frame(word.start), nearest_frame(word.end)}).size();
    if (lost.begin < end && 2 * covered < lost.size())
      report_lost_speech(stream_, origin_, lost.shifted(first_frame_));
  }
  if (count == 0) return;
  if (reading.result.language.index != latest_.language.index) write_segments(true);
  latest_ = reading.result;
  for (AlignedWord& word : words) {
    word.start = std::max(word.start, final_until_);
    final_until_ = word.end = std::max(word.end, seconds_of(nearest_frame(word.start) + 1));
  }
  report_gibberish(stream_, origin_, gibberish_.find(words, first_frame_));
  known_.insert(known_.end(), words.begin(), words.end());
  unwritten_.insert(unwritten_.end(), words.begin(), words.end());
  Segment segment = segment_of(words);
  stream_.transcript().label(segment, origin_, latest_.language.index);
  stream_.post({StreamEvent::Kind::final, std::move(segment)});
}

void LiveVoice::write_segments(bool is_over) {
  std::vector<size_t> counts = group_words(unwritten_);
  if (!is_over && !counts.empty()) counts.pop_back();
  for (const size_t count : counts) {
    Segment segment = segment_of(std::span(unwritten_).first(count));
    unwritten_.erase(unwritten_.begin(), unwritten_.begin() + static_cast<ptrdiff_t>(count));
    stream_.transcript().heard(latest_.language, segment.end - segment.start);
    stream_.transcript().add(std::move(segment), origin_, latest_.language.index,
                             stream_.duration());
  }
}

Segment LiveVoice::segment_of(std::span<const AlignedWord> words) const {
  Segment segment = latest_.segment_of(words, first_frame_);
  segment.seek = first_frame_ + start_;
  if (words.empty()) segment.start = segment.end = seconds_of(first_frame_) + final_until_;
  return segment;
}

}  // namespace melisma
