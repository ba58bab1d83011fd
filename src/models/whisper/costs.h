// How much a model must multiply and read, from which floors are computed.
#pragma once

#include "models/whisper/checkpoint.h"

namespace melisma::whisper {

/// What each encoder position is multiplied by: the second convolution, the blocks, and the
/// projection into the decoder's memory.
inline double encoder_weights(const ModelShape& shape) {
  const double width = shape.width;
  return width * (3 * width + shape.encoder_layers * (4 * width + 2 * shape.encoder_hidden) +
                  shape.decoder_layers * 2 * width);
}

/// Of all the encoder's heads, for a window of so many rows. Each takes 4 * kHeadSize operations.
inline double attention_scores(const ModelShape& shape, double rows) {
  return rows * rows * shape.width / kHeadSize * shape.encoder_layers;
}

/// What a decoder step reads once, whatever the batch.
inline double decoder_weights(const ModelShape& shape) {
  const double width = shape.width;
  return width * (shape.decoder_layers * (6 * width + 2 * shape.decoder_hidden) + shape.vocabulary);
}

/// The keys and values that a step reads for one window, which has so many tokens already.
inline double cached_values(const ModelShape& shape, int64_t tokens) {
  return 2.0 * shape.decoder_layers * shape.width * (shape.audio_positions + tokens);
}

}  // namespace melisma::whisper
