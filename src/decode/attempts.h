#pragma once

#include <optional>
#include <span>
#include <vector>

#include "decode/aligner.h"
#include "decode/search.h"

namespace melisma {

/// One window's attempts as the decoder sees them: the tokens that each starts from, its search and
/// its result. WindowBatch runs the model for it.
class Attempts {
 public:
  /// `sequences` are the decoder's that it may use: as many as the settings' width.
  Attempts(const Network& network, WindowRequest request, int64_t slot,
           std::vector<int32_t> sequences);

  const WindowRequest& request() const { return request_; }
  const DecodeSettings& settings() const { return request_.transcription->settings; }
  int64_t slot() const { return slot_; }
  const std::vector<int32_t>& sequences() const { return sequences_; }
  const WindowResult& result() const { return result_; }

  /// What the window needs now.
  enum class Next { nothing, encoding, search };

  /// Takes the logits of the language tokens after the start token: the window's, and then those of
  /// each of its stretches.
  Next listened(std::span<const float> logits, double no_speech_prob);

  /// The tokens that an attempt starts from, and where the start token is among them.
  std::vector<int32_t> initial_tokens() const;
  int64_t start_position() const;

  /// For when all but the last of the initial tokens have been run in the first sequence.
  void begin_search(Decoder& decoder, double no_speech_prob);
  const std::vector<ops::SearchRow>& rows() const { return search_->rows(); }
  const std::vector<int32_t>& chosen(size_t row) const { return search_->chosen(row); }
  /// Takes the rows as a step left them, and says whether the search is over.
  bool follow(std::span<const ops::SearchRow> rows);

  /// For when the search is over.
  Next conclude(Aligner& aligner);

 private:
  std::vector<int32_t> opening(bool timestamp_tokens) const;
  LanguageScores scores_of(std::span<const float> logits) const;
  void align(Aligner& aligner);
  [[noreturn]] void reject_logits() const;

  const Network& network_;
  WindowRequest request_;
  int64_t slot_;
  std::vector<int32_t> sequences_;
  std::optional<Search> search_;
  WindowResult result_;
};

/// The size of the text over its size under zlib. Text that repeats itself has a high one.
double compression_ratio(std::string_view text);

}  // namespace melisma
