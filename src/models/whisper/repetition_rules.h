#pragma once

#include <span>
#include <vector>

#include "melisma/ops.h"
#include "melisma/transcriber.h"

namespace melisma::whisper {

/// `repetition_penalty` and `no_repeat_ngram_size`, as CTranslate2 has them. The host knows each
/// hypothesis, so it lists the logits to change, and the device changes them where they lie.
class RepetitionRules {
 public:
  /// For up to `rows` rows of logits, each with a history of up to `max_tokens`.
  RepetitionRules(const Device& device, int64_t rows, int64_t max_tokens, int64_t vocabulary);

  static bool asked_by(const TranscribeOptions& options);

  /// Starts a step, with no rows.
  void clear();
  /// Describes its next row. Its history is the prefix, then the tokens chosen so far.
  void add_row(const TranscribeOptions& options, std::span<const int32_t> prefix,
               std::span<const int32_t> chosen);
  void upload() const;
  /// Changes contiguous f32 [rows, vocabulary]. The operators depend on the number of rows alone.
  void apply(const Tensor& logits) const;

 private:
  int64_t max_tokens_;
  int64_t vocabulary_;

  // For each row, `max_tokens_` distinct indices into all the logits; -1 fills the rest.
  std::vector<int32_t> host_penalised_;
  std::vector<int32_t> host_banned_;
  std::vector<float> host_factors_;
  std::vector<int32_t> history_;

  Tensor penalised_;
  Tensor banned_;
  Tensor factors_;            // [rows, 2, 1]: of each of `parts_`.
  ops::PackedWeights signs_;  // 1 and -1.
  Tensor values_;             // [rows * max_tokens, 1]
  Tensor parts_;              // [rows * max_tokens, 2]: max(value, 0) and max(-value, 0).
};

}  // namespace melisma::whisper
