// A Parakeet model's weights on a device.
#pragma once

#include <vector>

#include "models/parakeet/config.h"
#include "models/parakeet/pieces.h"
#include "models/recogniser.h"
#include "nn/layers.h"
#include "text/frames.h"

namespace melisma::parakeet {

/// The model takes any length. This one makes the fewest errors; see docs/performance.md.
inline constexpr int64_t kWindowFrames = 30 * kFramesPerSecond;
inline constexpr int64_t kWindowPositions = kWindowFrames / kFramesPerPosition;

/// Halves both axes of an image. The first has one input channel and no pointwise part.
struct Halving {
  nn::Depthwise depthwise;
  nn::Linear pointwise = {};
};

struct ConvolutionModule {
  nn::LayerNorm norm;
  nn::Linear in;            ///< To the two halves of a GLU.
  nn::Depthwise depthwise;  ///< With the batch norm after it folded in.
  nn::Linear out;
};

/// Each feed-forward block has its factor of a half in its weights, and the queries have their bias
/// for the keys' content in theirs.
struct ConformerBlock {
  nn::FeedForward first_half;
  nn::SelfAttention attention;
  ops::RelativePositions positions;  ///< For the longest window.
  ConvolutionModule convolution;
  nn::FeedForward second_half;
  nn::LayerNorm norm;
};

struct Network {
  /// Throws Error (model), naming the file.
  explicit Network(const Recogniser::Source& source);
  Network(const Recogniser::Source& source, const Config& config);
  Network(const Recogniser::Source& source, const Config& config, Pieces pieces,
          const nn::Loader::Source& stored);

  std::string source;  ///< Its path, for messages.
  Config config;
  Pieces pieces;
  Device device;
  ops::Precision precision;
  DType activation_type;

  std::vector<Halving> halvings;
  nn::Linear input_projection;  ///< Of a position's [frequency, channel].
  std::vector<ConformerBlock> blocks;
  nn::Linear encoder_projection;

  ops::PackedWeights token_embedding;
  std::vector<nn::Linear> lstm_gates;  ///< Of a layer's input, followed by its h.
  nn::Linear prediction_projection;
  nn::Linear joint;  ///< To the tokens, and then the durations.
};

}  // namespace melisma::parakeet
