// What the pipeline asks about one window of audio, and what it gets back.
#pragma once

#include <atomic>
#include <climits>
#include <memory>
#include <optional>
#include <vector>

#include "decode/settings.h"
#include "model/log_mel.h"

namespace melisma {

struct LanguageChoice {
  int index = 0;  ///< Into kLanguages.
  double probability = 1;
};

/// What the windows of one transcription share. They keep it alive, so the caller may leave early.
struct Transcription {
  const DecodeSettings settings;
  /// Set by a caller that no longer wants the results.
  std::atomic<bool> abandoned = false;
};

/// One way of decoding a window. It is encoded again if the first two are not the last attempt's.
struct Attempt {
  bool fold_padding = false;
  std::vector<Level> levels = {};  ///< As in EncoderWindow.
  /// If the first attempt has none, the window is listened to.
  std::optional<LanguageChoice> language = {};
  std::vector<int32_t> prompt = {};
  std::vector<int32_t> prefix = {};
  size_t temperature = 0;    ///< An index into the options'.
  int max_tokens = INT_MAX;  ///< The options may allow fewer.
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
  std::vector<int32_t> cells;  ///< Where the decoder ran each token; see ops::SearchRow::cell.
  float score = 0;
  enum class Ending { end_token, token_limit, repetition } ending = Ending::token_limit;
};

/// When the text tokens of a window were spoken.
struct Alignment {
  std::vector<int32_t> tokens;
  std::vector<float> probabilities;  ///< One for each token.
  /// Frames from the start of the window: where each token begins, then where the last one ends.
  std::vector<int64_t> frames;
  /// In batched mode, for each token, the attention on its first 0.2 s, summed over the heads.
  std::vector<float> focus = {};
};

struct WindowResult {
  LanguageChoice language;
  Listening listening;  ///< Empty unless the window was listened to.
  Hypothesis hypothesis;
  double temperature = 0;
  double avg_logprob = 0;
  double compression_ratio = 0;
  double no_speech_prob = 0;
  Alignment alignment;  ///< Empty unless times are needed.
};

/// Steers one window from attempt to attempt, on the decoding thread. Each function changes
/// `attempt` into the next one, or returns false if there is to be none.
class Reviewer {
 public:
  virtual ~Reviewer() = default;

  /// `attempt` has the likeliest language.
  virtual bool after_listening(const Listening& /*listening*/, Attempt& /*attempt*/) {
    return true;
  }
  virtual bool after_decoding(const WindowResult& result, Attempt& attempt) = 0;
};

struct WindowRequest {
  static constexpr size_t kMaxStretches = 8;

  std::shared_ptr<Transcription> transcription = {};
  Tensor mel;         ///< f32 [frames, mels], from 1 to 3000 frames.
  int64_t start = 0;  ///< In frames; it seeds the sampling.
  Attempt attempt = {};
  std::vector<FrameRange> stretches = {};   ///< Parts to listen to on their own; none is empty.
  std::shared_ptr<Reviewer> reviewer = {};  ///< Without one there is one attempt.
  bool language_only = false;               ///< Nothing is decoded.
};

}  // namespace melisma
