#pragma once

#include <functional>
#include <map>
#include <vector>

#include "models/parakeet/network.h"

namespace melisma::parakeet {

/// The greedy searches of a batch, one for each slot. Their state lies on the device, and a step's
/// only transfer is the download of their table.
class Decoder {
 public:
  Decoder(const Network& network, int64_t slots);

  static int64_t bytes_per_slot(const Network& network);

  /// Where the encoder is to leave the positions of a slot's window.
  Tensor encoded(int64_t slot, int64_t positions) const;

  /// Begins a search through so many of them.
  void start(int64_t slot, int64_t positions);
  void stop(int64_t slot) noexcept;
  /// One for each token, until the next call or the end of the search.
  void set_bonuses(int64_t slot, std::span<const float> bonuses);

  /// Moves all the searches on. There must be one.
  void step();

  /// After a step. Its positions count from the window's start.
  ops::TransducerRow search(int64_t slot) const;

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

  std::vector<ops::TransducerRow> searches_;
  std::vector<bool> has_bonuses_;
  bool table_is_stale_ = true;
  std::map<std::pair<int64_t, bool>, std::function<void()>> recorded_steps_;
};

}  // namespace melisma::parakeet
