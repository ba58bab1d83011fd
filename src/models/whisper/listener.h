#pragma once

#include <span>
#include <vector>

#include "melisma/decoding_ops.h"
#include "models/whisper/network.h"

namespace melisma::whisper {

/// The decoder's first step, on the start token alone, which is where it names the language. It
/// listens to whole windows, and to stretches of them that the encoder has stored apart, so that a
/// change of language inside a window shows without encoding anything twice.
class Listener {
 public:
  Listener(const Network& network, int64_t windows, int64_t stretches);

  /// One for each layer; the encoder fills them.
  std::span<const ops::AttentionMemory> stretch_memories() const { return stretch_memories_; }

  /// [rows, width], for Decoder::logits: a row for each of the `slots` of `memories`, and then for
  /// each of the first `stretches` stretches. It lasts until the next call.
  Tensor listen(std::span<const ops::AttentionMemory> memories, std::span<const int32_t> slots,
                int64_t stretches);

 private:
  const Network& network_;
  nn::Activations activations_;
  Tensor indices_;  // i32 [rows, 2]: the start token, and the row's slot.
  std::vector<ops::AttentionMemory> stretch_memories_;
};

}  // namespace melisma::whisper
