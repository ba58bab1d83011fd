// What the pipeline asks about one window of audio, and what it gets back.
#pragma once

#include <atomic>
#include <climits>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "melisma/tensor.h"
#include "models/abilities.h"
#include "text/frames.h"
#include "text/words.h"

namespace melisma {

/// Wakes a thread that waits for any of several things. It takes `rings`, looks for them, and waits
/// only if none has come.
class Doorbell {
 public:
  void ring() {
    const std::lock_guard lock(mutex_);
    ++rings_;
    rung_.notify_all();
  }

  uint64_t rings() const { return rings_; }

  /// Until it has rung more than `seen` times.
  void wait(uint64_t seen) {
    std::unique_lock lock(mutex_);
    rung_.wait(lock, [&] { return rings_ != seen; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable rung_;
  std::atomic<uint64_t> rings_ = 0;
};

/// What the windows of one transcription share. They keep it alive, so the caller may leave early.
struct Transcription {
  Transcription(DecodeSettings settings, const Vocabulary& vocabulary)
      : settings(std::move(settings)), vocabulary(vocabulary) {}

  const DecodeSettings settings;
  const Vocabulary& vocabulary;
  /// Set by a caller that no longer wants the results.
  std::atomic<bool> abandoned = false;
  Doorbell doorbell;  ///< Rings as each window is done.
};

/// Frames that are amplified alike, and share a floor.
struct Level {
  FrameRange frames;
  float gain = 0;  ///< Decibels.

  bool operator==(const Level&) const = default;
};

/// One way of decoding a window. It is encoded again if the first two are not the last attempt's.
struct Attempt {
  Shortcuts shortcuts = {};
  std::vector<Level> levels = {};  ///< They cover the window, or there are none; see Features.
  /// If the first attempt has none, the window is listened to; see Abilities::listens.
  std::optional<LanguageChoice> language = {};
  std::vector<int32_t> prompt = {};
  std::vector<int32_t> prefix = {};
  size_t temperature = 0;    ///< An index into the options'.
  int max_tokens = INT_MAX;  ///< The options may allow fewer.
  /// Text tokens. With any, nothing is searched for: the result is the last one, with their
  /// alignment, or with that of as many as the model can take.
  std::vector<int32_t> forced = {};
};

/// A log-probability for each of kLanguages; minus infinity for those that are no candidates.
using LanguageScores = std::vector<float>;

inline LanguageChoice likeliest(const LanguageScores& scores) {
  const auto best = std::ranges::max_element(scores);
  return {static_cast<int>(best - scores.begin()), std::exp(*best)};
}

/// What the model makes of a window before it writes anything.
struct Listening {
  LanguageScores languages;
  std::vector<LanguageScores> stretches;  ///< For each of the request's.
  double no_speech_prob = 0;
  /// The probability of the likeliest language, candidate or not; 1 if the model knows only one.
  double clarity = 1;
};

/// A sequence of chosen tokens, without the end token.
struct Hypothesis {
  std::vector<int32_t> tokens;
  std::vector<float> logprobs;
  float score = 0;  ///< The log-probability of them all, and of ending there.
  enum class Ending { end_token, token_limit, repetition } ending = Ending::end_token;
};

struct WindowResult {
  LanguageChoice language;
  Listening listening;  ///< Empty unless the window was listened to.
  Hypothesis hypothesis;
  double temperature = 0;
  double avg_logprob = 0;
  double compression_ratio = 0;
  double no_speech_prob = 0;
  Alignment alignment;  ///< In sequential mode, empty unless word times are asked for.

  /// For a window that starts at frame `seek`: no text or times, but what describes the window.
  Segment empty_segment(int64_t seek) const {
    Segment segment;
    segment.seek = seek;
    segment.temperature = temperature;
    segment.avg_logprob = avg_logprob;
    segment.compression_ratio = compression_ratio;
    segment.no_speech_prob = no_speech_prob;
    return segment;
  }

  /// The same with words, which are timed from that frame.
  Segment segment_of(std::span<const AlignedWord> words, int64_t seek) const {
    Segment segment = empty_segment(seek);
    for (const AlignedWord& word : words) {
      segment.text += word.text;
      segment.tokens.insert(segment.tokens.end(), word.tokens.begin(), word.tokens.end());
      segment.token_logprobs.insert(segment.token_logprobs.end(), word.logprobs.begin(),
                                    word.logprobs.end());
      segment.words.push_back({word.text, seconds_of(seek + nearest_frame(word.start)),
                               seconds_of(seek + nearest_frame(word.end)), word.probability});
    }
    if (words.empty()) return segment;
    segment.start = segment.words.front().start;
    segment.end = segment.words.back().end;
    return segment;
  }
};

/// Steers one window from attempt to attempt, on the decoding thread. Each function changes
/// `attempt` into the next one, or returns false if there is to be none. It may amend the result.
class Reviewer {
 public:
  virtual ~Reviewer() = default;

  /// `attempt` has the likeliest language.
  virtual bool after_listening(Listening& /*listening*/, Attempt& /*attempt*/) { return true; }
  virtual bool after_decoding(WindowResult& result, Attempt& attempt) = 0;
};

struct WindowRequest {
  static constexpr size_t kMaxStretches = 8;

  std::shared_ptr<Transcription> transcription = {};
  Tensor features;    ///< At least one frame, and at most Abilities::longest_window.
  int64_t start = 0;  ///< In frames; it seeds the sampling.
  Attempt attempt = {};
  std::vector<FrameRange> stretches = {};   ///< Parts to listen to on their own; none is empty.
  std::vector<FrameRange> silences = {};    ///< Parts, in order, to be folded if the padding is.
  std::shared_ptr<Reviewer> reviewer = {};  ///< Without one there is one attempt.
  bool language_only = false;               ///< Nothing is decoded.
};

}  // namespace melisma
