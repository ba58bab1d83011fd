#pragma once

#include <optional>
#include <span>
#include <vector>

#include "models/batch.h"
#include "models/whisper/aligner.h"

namespace melisma::whisper {

/// A bit for each token that a transcription never chooses.
std::vector<uint32_t> suppressed_tokens(const Network& network, const DecodeSettings& settings);

/// From the logits of the language tokens after the start token: the window's, and then those of
/// each of its stretches.
Listening listening_of(const Network& network, const DecodeSettings& settings,
                       std::span<const float> logits, double no_speech_prob);

/// One attempt at a window as the decoder sees it: the tokens that it starts from, its search and
/// its times. The batch runs the model for it.
class Decoding {
 public:
  Decoding(const Network& network, WindowJob& job) : network_(network), job_(job) {}

  const WindowJob& job() const { return job_; }
  /// The tokens that it starts from, and where the start token is among them.
  std::vector<int32_t> initial_tokens() const;
  int64_t start_position() const;

  /// For when all but the last of the initial tokens have been run in the first sequence.
  void begin_search(Decoder& decoder);
  const std::vector<ops::SearchRow>& rows() const { return search_->rows(); }
  const std::vector<int32_t>& chosen(size_t row) const { return search_->chosen(row); }
  /// Takes the rows as a step left them, and says whether the search is over.
  bool follow(std::span<const ops::SearchRow> rows);
  // Each gives the job the result, once the search is over.
  /// In batched mode. The alignment is still to come.
  Aligner::Pending conclude(Aligner& aligner, const RowSizes& key_sizes);
  /// In sequential mode, with the review.
  void conclude_sequential(Aligner& aligner, const RowSizes& key_sizes);
  /// In place of all that, for an attempt with forced tokens.
  void force(Aligner& aligner, const RowSizes& key_sizes);

  /// Where its rows begin among those of the steps that were issued last, until it has followed
  /// them.
  std::optional<size_t> first_row;

 private:
  const DecodeSettings& settings() const { return job_.settings(); }
  bool has_timestamp_tokens() const {
    return !settings().batched && !settings().options.without_timestamps;
  }
  /// From the start token to the last that says what is to be written.
  std::vector<int32_t> task_tokens(bool timestamp_tokens) const;

  const Network& network_;
  WindowJob& job_;
  std::optional<Search> search_;
};

}  // namespace melisma::whisper
