#pragma once

#include <vector>

#include "melisma/transcriber.h"
#include "model/tokenizer.h"

namespace melisma {

/// The mode that the options ask for, by name or by what they need.
Mode mode_of(const TranscribeOptions& options);

/// The options, with the model's own language if they name none.
TranscribeOptions with_defaults_of(const Model& model, TranscribeOptions options);

/// What all the windows of one transcription are decoded by.
struct DecodeSettings {
  /// The options must have passed `validate` for this tokenizer's model.
  DecodeSettings(const TranscribeOptions& options, const Tokenizer& tokenizer, int vocabulary);

  /// The most hypotheses that a window has at once.
  int width() const { return std::max(options.beam_size, options.best_of); }

  TranscribeOptions options;
  bool batched;
  bool timestamp_tokens;
  std::vector<int> languages;        ///< The candidates, as indices into kLanguages. Never empty.
  std::vector<uint32_t> suppressed;  ///< A bit for each token.
};

}  // namespace melisma
