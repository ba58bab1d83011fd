#pragma once

#include <span>
#include <vector>

#include "melisma/decoding_ops.h"
#include "model/activations.h"
#include "model/log_mel.h"

namespace melisma {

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

  /// Whether folding changes a window of so many frames.
  static bool folds_any_of(int64_t frames);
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

  /// Leaves each window's keys and values in `memories`, one for each decoder layer.
  void encode(std::span<const EncoderWindow> windows,
              std::span<const ops::AttentionMemory> memories,
              std::span<const ops::AttentionMemory> stretch_memories = {});

 private:
  void add_convolutions(const EncoderWindow& window, const Tensor& stream);
  /// For each stretch, the rows of `output` that stand for it: i32 [keys].
  std::vector<Tensor> rows_of_stretches(std::span<const EncoderWindow> windows,
                                        const Tensor& output);

  const Network& network_;
  Activations activations_;
  Tensor padded_mel_;
  Tensor positions_;
  Tensor key_biases_;
  Tensor stretch_pairs_;  // [kStretchKeys, 2 * width]
};

}  // namespace melisma
