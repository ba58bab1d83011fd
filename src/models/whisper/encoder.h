#pragma once

#include <span>
#include <vector>

#include "melisma/decoding_ops.h"
#include "models/whisper/log_mel.h"
#include "models/whisper/network.h"

namespace melisma::whisper {

struct EncoderWindow {
  /// f32 [frames, mels], at most 3000 frames. The model sees zeros after them, up to 30 s.
  Tensor mel;
  /// Most of those zeros' positions are dropped, and those that stay weigh as much more as keys.
  bool fold_padding = false;
  int64_t slot = 0;  ///< Where the decoder will find it.
  /// With these, `mel` is power; without, it is normalised already.
  std::span<const Level> levels = {};
  /// Parts that are also stored apart, each in the next slot of the Listener's memories.
  std::span<const FrameRange> stretches = {};

  /// The frames of the longest window that folding changes.
  static int64_t longest_folded();
  /// The positions that the encoder computes for it.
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

 private:
  /// The part of a tensor, with a row for each of the pass's, that is a window's.
  Tensor rows_of(size_t window, const Tensor& all) const;
  void embed();
  void add_convolutions(const EncoderWindow& window, const Tensor& stream);
  void add_block(const EncoderBlock& block);
  void store(std::span<const ops::AttentionMemory> memories,
             std::span<const ops::AttentionMemory> stretch_memories);
  /// For each stretch, the rows of `output` that stand for it: i32 [keys].
  std::vector<Tensor> rows_of_stretches(const Tensor& output);

  const Network& network_;
  nn::Activations activations_;
  Tensor padded_mel_;
  Tensor positions_;
  Tensor key_biases_;
  Tensor stretch_pairs_;  // [kStretchKeys, 2 * width]

  // Of the pass.
  std::vector<EncoderWindow> windows_;
  std::vector<int64_t> lengths_;  // The rows of each,
  int64_t rows_ = 0;              // and of all.
  size_t pieces_done_ = 0;
};

}  // namespace melisma::whisper
