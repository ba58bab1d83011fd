// Whisper's weights, ready on a device.
#pragma once

#include <vector>

#include "melisma/ops.h"
#include "model/checkpoint.h"
#include "model/tokenizer.h"

namespace melisma {

struct Norm {
  Tensor gain;
  Tensor bias;

  void apply(const Tensor& x, const Tensor& out) const { ops::layer_norm(x, gain, bias, out); }
};

struct Projection {
  ops::PackedWeights weights;
  Tensor bias;

  void apply(const Tensor& x, const Tensor& out,
             ops::Activation activation = ops::Activation::none) const {
    ops::linear(x, weights, out, {.bias = bias, .activation = activation});
  }
  /// residual += the projection of x.
  void add_to(const Tensor& x, const Tensor& residual) const {
    ops::linear(x, weights, residual, {.bias = bias, .residual = residual});
  }
};

struct SelfAttention {
  Norm norm;
  Projection query_key_value;
  Projection out;
};

struct CrossAttention {
  Norm norm;
  Projection query;
  Projection key_value;
  Projection out;
};

struct Mlp {
  Norm norm;
  Projection up;
  Projection down;
};

struct EncoderBlock {
  SelfAttention attention;
  Mlp mlp;
};

struct DecoderBlock {
  SelfAttention attention;
  CrossAttention cross_attention;
  Mlp mlp;
};

struct Network {
  Network(const Checkpoint& checkpoint, std::string source, const Device& device,
          ops::Precision precision);

  int64_t heads() const { return shape.width / ops::kHeadSize; }

  std::string source;  ///< Where it was read from, for messages.
  ModelShape shape;
  Device device;
  ops::Precision precision;
  DType activation_type;
  Tokenizer tokenizer;
  /// The cross-attention heads that follow the speech, sorted by layer. Never empty.
  std::vector<AlignmentHead> alignment_heads;
  /// Whether folded padding is known to cost this model no accuracy.
  bool folds_well;
  Speciality speciality;

  Projection first_convolution;
  Projection second_convolution;
  Tensor audio_positions;  ///< [audio_positions, width]
  std::vector<EncoderBlock> encoder_blocks;
  Norm encoder_norm;

  ops::PackedWeights token_embedding;  ///< The output projection too.
  Tensor text_positions;               ///< [text_positions, width]
  std::vector<DecoderBlock> decoder_blocks;
  Norm decoder_norm;
};

}  // namespace melisma
