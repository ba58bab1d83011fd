#pragma once

#include <functional>
#include <map>
#include <vector>

#include "models/parakeet/network.h"

namespace melisma::parakeet {

/// The greedy searches of a batch, one for each slot. Their state lies on the device, and the only
/// transfer of a round of steps is the download of their table's history.
class Decoder {
 public:
  /// The most steps in a round.
  static constexpr int64_t kRoundSteps = 16;

  Decoder(const Network& network, int64_t slots);

  static int64_t bytes_per_slot(const Network& network);

  /// Where the encoder is to leave the positions of a slot's window.
  Tensor encoded(int64_t slot, int64_t positions) const;

  /// Begins a search through so many of them.
  void start(int64_t slot, int64_t positions);
  void stop(int64_t slot) noexcept;
  /// One for each token, until the next call or the end of the search.
  void set_bonuses(int64_t slot, std::span<const float> bonuses);

  /// One past the last slot that has a search.
  int64_t slots_in_use() const;
  /// Moves the searches in so many slots on by a round: a single step unless `is_long` and none has
  /// bonuses. Gives its steps. The round before must have been fetched.
  int64_t issue_round(int64_t slots, bool is_long);
  /// Waits for it, and gives its steps; none if it has been fetched already.
  int64_t fetch_round();

  /// After a step of that round. Its positions count from the window's start.
  ops::TransducerRow search(int64_t slot, int64_t step) const;

 private:
  /// The operators of a step, for the first so many slots.
  void issue_step(int64_t slots, bool with_bonuses) const;

  const Network& network_;
  Tensor encoded_;  // [slots * kWindowPositions, width]
  Tensor table_;
  // [slots, (layers + 1) * width]: the token's embedding and then each layer's h, so that a layer's
  // input lies beside its own state.
  Tensor states_;
  Tensor cells_;  // [layers, slots, width]
  Tensor gates_;
  Tensor joined_;
  Tensor logits_;
  Tensor bonuses_;
  Tensor history_;  // Room for the table after each step of a round.
  Tensor issued_;   // [steps, slots, words]: a part of that or of the table, until it is fetched.

  std::vector<ops::TransducerRow> searches_;
  std::vector<ops::TransducerRow> fetched_;
  int64_t fetched_slots_ = 0;
  std::vector<bool> has_bonuses_;
  bool table_is_stale_ = true;
  /// By slots, steps and whether there are bonuses.
  std::map<std::tuple<int64_t, int64_t, bool>, std::function<void()>> recorded_rounds_;
};

}  // namespace melisma::parakeet
