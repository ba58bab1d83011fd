// What the pipeline asks about one window of audio, and what it gets back.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "decode/settings.h"
#include "melisma/tensor.h"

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
  /// The decoding thread's own. Until it is set, each window detects its language, in their order.
  std::optional<LanguageChoice> language = {};
};

struct WindowRequest {
  std::shared_ptr<Transcription> transcription = {};
  Tensor log_mel;     ///< f32 [frames, mels], from 1 to 3000 frames.
  int64_t start = 0;  ///< In frames; it seeds the sampling.
  std::vector<int32_t> prompt = {};
  std::vector<int32_t> prefix = {};
  std::optional<LanguageChoice> language = {};  ///< Overrides the transcription's.
  bool language_only = false;                   ///< Nothing is decoded.
  bool fold_padding = false;
  /// The caller would rather split a window that has too much text than have it tried again.
  bool can_split = false;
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
};

struct WindowResult {
  LanguageChoice language;
  std::vector<LanguageChoice> language_probabilities;  ///< Empty unless this window detected it.
  Hypothesis hypothesis;
  double temperature = 0;
  double avg_logprob = 0;
  double compression_ratio = 0;
  double no_speech_prob = 0;
  bool is_silent = false;    ///< By the no-speech rule: the text is to be dropped.
  bool wants_split = false;  ///< Only if the request can be split.
  Alignment alignment;       ///< Empty unless times are needed.
};

}  // namespace melisma
