#pragma once

#include <span>
#include <vector>

#include "melisma/decoding_ops.h"
#include "models/window.h"

namespace melisma::whisper {

/// A hypothesis, and where the decoder ran each of its tokens; see ops::SearchRow::cell.
struct SearchPath : Hypothesis {
  std::vector<int32_t> cells;
};

/// The host's side of one attempt at one window: greedy, sampled or with beams. The device chooses
/// the tokens; this follows its table of rows, keeps the hypotheses and says when to stop.
class Search {
 public:
  /// `rows` are the first step's. They are either one group of beams or have no rivals.
  Search(const DecodeSettings& settings, std::vector<ops::SearchRow> rows, int max_steps);

  const std::vector<ops::SearchRow>& rows() const { return rows_; }
  /// The tokens that a row's hypothesis has so far, until the search is over.
  const std::vector<int32_t>& chosen(size_t row) const { return live_[row].tokens; }
  /// Takes the rows as a step left them.
  void follow(std::span<const ops::SearchRow> rows);
  bool is_over() const;
  /// The best hypothesis by the length penalty.
  SearchPath winner() const;

 private:
  bool has_beams() const { return rows_[0].beams > 1; }
  void follow_beams();
  void follow_alone(size_t index);

  const DecodeSettings* settings_;
  std::vector<ops::SearchRow> rows_;
  std::vector<SearchPath> live_;  // One for each row.
  std::vector<bool> stopped_;     // The same, without beams.
  std::vector<SearchPath> finished_;
  size_t wanted_;
  int steps_left_;
};

/// If the tokens end in a loop, how many remain with a single turn of it.
std::optional<size_t> length_without_loop(std::span<const int32_t> tokens);

}  // namespace melisma::whisper
