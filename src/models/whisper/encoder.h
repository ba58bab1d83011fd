#pragma once

#include <span>
#include <vector>

#include "melisma/decoding_ops.h"
#include "models/whisper/log_mel.h"
#include "models/whisper/network.h"
#include "models/whisper/thinning.h"

namespace melisma::whisper {

struct EncoderWindow {
  /// f32 [frames, mels], at most 3000 frames. The model sees zeros after them, up to 30 s.
  Tensor mel;
  Shortcuts shortcuts = {};
  int64_t slot = 0;  ///< Where the decoder will find it.
  /// With these, `mel` is power; without, it is normalised already.
  std::span<const Level> levels = {};
  /// Parts that are also stored apart, each in the next slot of the Listener's memories.
  std::span<const FrameRange> stretches = {};
  /// In order. They are folded if the padding is.
  std::span<const FrameRange> silences = {};

  std::span<const FrameRange> folded_silences() const {
    return shortcuts.fold_padding ? silences : silences.first(0);
  }
  /// The frames of the longest window that folding changes.
  static int64_t longest_folded();
  /// The positions that the encoder's first layer computes for it.
  int64_t rows() const;
};

/// Encodes batches of windows of different lengths, laid end to end.
class Encoder {
 public:
  /// The most keys that stand for a stretch; in a longer one they are evenly spaced.
  static constexpr int64_t kStretchKeys = 128;

  explicit Encoder(const Network& network);

  /// The most rows in a batch; never less than a whole window's.
  int64_t max_rows() const { return activations_.stream.extent(0); }

  /// Sets up a pass. What the windows point to must last until it is over.
  void begin(std::vector<EncoderWindow> windows);
  /// Does the convolutions, a block, or the last piece, for which it returns true. That leaves each
  /// window's keys and values in `memories`, one for each decoder layer.
  bool advance(std::span<const ops::AttentionMemory> memories,
               std::span<const ops::AttentionMemory> stretch_memories = {});
  /// Of a window of the latest pass; when that is over, they are those of its keys.
  const RowSizes& sizes(size_t window) const { return sizes_[window]; }

 private:
  /// The rows of the output that stand for each stretch of a pass, end to end.
  struct StretchRows {
    Tensor rows;                  ///< i32; none if there is no stretch.
    std::vector<int64_t> starts;  ///< Of each, and then their number.
  };

  int64_t first_row(size_t window) const;
  /// The part of a tensor, with a row for each of the pass's, that is a window's.
  Tensor rows_of(size_t window, const Tensor& all) const;
  /// Brings `lengths_`, `rows_` and the key biases up to date with `sizes_`.
  void count_rows();
  void embed();
  /// If a round is due. `norm` is that which comes next.
  void thin_before(int layer, const nn::LayerNorm& norm);
  void add_convolutions(size_t index, const Tensor& stream);
  Tensor upload_positions(std::span<const int32_t> positions) const;
  void add_block(const EncoderBlock& block);
  void store(std::span<const ops::AttentionMemory> memories,
             std::span<const ops::AttentionMemory> stretch_memories);
  StretchRows rows_of_stretches(const Tensor& output) const;

  const Network& network_;
  nn::Activations activations_;
  Tensor projections_;  // Flat: the first convolution's results, or queries, keys and values.
  std::vector<Thinning> thinnings_;
  Thinner thinner_;
  Tensor padded_mel_;
  Tensor positions_;
  Tensor key_biases_;

  // Of the pass.
  std::vector<EncoderWindow> windows_;
  std::vector<RowSizes> sizes_;
  std::vector<int64_t> lengths_;  // The rows of each,
  int64_t rows_ = 0;              // and of all.
  int pieces_done_ = 0;
};

}  // namespace melisma::whisper
