// Whisper's weights, ready on a device.
#pragma once

#include <future>
#include <vector>

#include "models/whisper/checkpoint.h"
#include "models/whisper/tokenizer.h"
#include "nn/layers.h"

namespace melisma::whisper {

struct EncoderBlock {
  nn::SelfAttention attention;
  nn::FeedForward mlp;
};

struct DecoderBlock {
  nn::SelfAttention attention;
  nn::CrossAttention cross_attention;
  nn::FeedForward mlp;
};

struct Layers {
  Layers(const Checkpoint& checkpoint, const Device& device, ops::Precision precision,
         nn::PackedCache* cache);

  nn::Convolution first_convolution;
  nn::Convolution second_convolution;
  Tensor audio_positions;  ///< [audio_positions, width]
  std::vector<EncoderBlock> encoder_blocks;
  nn::LayerNorm encoder_norm;

  ops::PackedWeights token_embedding;  ///< The output projection too.
  Tensor text_positions;               ///< [text_positions, width]
  std::vector<DecoderBlock> decoder_blocks;
  nn::LayerNorm decoder_norm;
};

struct Network : Layers {
  /// The vocabulary is read on another thread, while the weights are packed.
  Network(const Checkpoint& checkpoint, std::string source, const Device& device,
          ops::Precision precision, nn::PackedCache* cache = nullptr);

  int64_t heads() const { return shape.width / kHeadSize; }
  nn::Activations make_activations(int64_t rows, int64_t hidden) const {
    return {device, activation_type, rows, shape.width, hidden};
  }

  std::string source;  ///< Where it was read from, for messages.
  ModelShape shape;
  Device device;
  ops::Precision precision;
  DType activation_type;
  Tokenizer tokenizer;
  /// The cross-attention heads that follow the speech, sorted by layer. Never empty.
  std::vector<AlignmentHead> alignment_heads;

 private:
  Network(const Checkpoint& checkpoint, std::string source, const Device& device,
          ops::Precision precision, nn::PackedCache* cache, std::future<Tokenizer> tokenizer);
};

/// [rows, width] as [rows, heads, kHeadSize].
inline Tensor by_head(const Tensor& x) { return x.split(-1, kHeadSize); }

}  // namespace melisma::whisper
