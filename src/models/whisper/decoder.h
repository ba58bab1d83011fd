#pragma once

#include <span>
#include <vector>

#include "melisma/decoding_ops.h"
#include "models/whisper/network.h"

namespace melisma::whisper {

/// The decoder and its caches, for `slots` encoded windows and `sequences` hypotheses about them.
/// All its memory is allocated here.
class Decoder {
 public:
  Decoder(const Network& network, int64_t slots, int64_t sequences);

  /// What the caches of so many windows and hypotheses take.
  static int64_t cache_bytes(const Network& network, int64_t slots, int64_t sequences);

  /// One for each layer; the encoder fills them.
  std::span<const ops::AttentionMemory> memories() const { return memories_; }
  const Tensor& ancestry() const { return ancestry_; }
  int64_t sequences() const { return ancestry_.extent(0); }
  int64_t max_rows() const { return activations_.stream.extent(0); }
  int64_t max_logit_rows() const { return logits_.extent(0); }

  /// A row for one token, with the fields that `forward` reads.
  ops::SearchRow row_for(int32_t token, int64_t position, int32_t sequence, int64_t slot) const;
  /// Makes `sequence` begin with the first `length` tokens of `source`, and go on with its own.
  void share_start(int32_t sequence, int32_t source, int64_t length);

  /// Puts rows on the device, as the table that `forward` and the search operators take. Idle ones
  /// make them up to `least`. Every table of a size lies at the same place.
  Tensor upload(std::vector<ops::SearchRow> rows, int64_t least = 0);
  /// Runs each row's token and caches it. The result, [rows, width], lasts until the next call.
  Tensor forward(const Tensor& rows);
  Tensor latest_result(int64_t rows) const { return activations_.stream.slice(0, 0, rows); }
  /// f32 [rows, vocabulary] from results of `forward`; it lasts until the next call.
  Tensor logits(const Tensor& hidden);

  /// The scores of one of the alignment heads, f32 [cells, keys], between tokens that were run and
  /// the first keys of their slot. Only their queries were kept, a 23rd of the size.
  void alignment_scores(size_t index, const Tensor& cells, int64_t slot, const Tensor& out);

 private:
  const Network& network_;
  nn::Activations activations_;
  Tensor rows_;
  Tensor logits_;
  Tensor ancestry_;
  std::vector<Tensor> caches_;
  std::vector<ops::AttentionMemory> memories_;
  Tensor alignment_queries_;  // [alignment heads, cells, kHeadSize]
};

}  // namespace melisma::whisper
