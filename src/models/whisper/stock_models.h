// What is known about the models that openai published, and their files do not say.
#pragma once

#include <vector>

#include "models/whisper/stored_model.h"

namespace melisma::whisper {

/// Those of the stock model of this shape, or none. large-v1 has the shape of large-v2, and gets
/// its heads.
std::vector<AlignmentHead> stock_alignment_heads(const ModelShape& shape);

/// Whether the weights are those of the multilingual tiny, base or small, in f32, f16 or a
/// quantised type.
bool has_stock_weights(const StoredModel& model);

}  // namespace melisma::whisper
