#pragma once

#include <vector>

#include "core/arithmetic.h"
#include "models/parakeet/network.h"

namespace melisma::parakeet {

struct EncoderWindow {
  Tensor power;  ///< As MelPower gives it.
  std::vector<Level> levels;
  Tensor out;  ///< [positions, decoder width]: where the result goes.
};

inline int64_t positions_of(int64_t frames) { return divide_up(frames, kFramesPerPosition); }

/// Takes windows through the network end to end, so that they share each reading of the weights.
class Encoder {
 public:
  explicit Encoder(const Network& network);

  /// The most positions in a pass.
  int64_t max_rows() const { return activations_.stream.extent(0); }
  void begin(std::vector<EncoderWindow> windows);
  /// Does the next piece of the pass, and says whether that was the last.
  bool advance();

  /// The first piece for each window: from its features to its rows of the residual stream.
  void subsample(const EncoderWindow& window, const Tensor& stream) const;

 private:
  /// [frames, mels] -> [positions, bands * channels]
  Tensor halve(const Tensor& features) const;
  void add_attention(const ConformerBlock& block, const nn::Activations& x) const;
  void add_convolution(const ConvolutionModule& module, const nn::Activations& x) const;
  Tensor rows_of(size_t window, const Tensor& all) const;

  const Network& network_;
  int64_t strip_positions_;
  nn::Activations activations_;
  Tensor features_;
  std::array<Tensor, 2> images_;  // Flat. A halving reads the first, and leaves its result there.
  Tensor patches_;

  std::vector<EncoderWindow> windows_;
  std::vector<int64_t> starts_;  // The first row of each window, and then the end of the last.
  std::vector<int64_t> lengths_;
  size_t pieces_done_ = 0;
};

}  // namespace melisma::parakeet
