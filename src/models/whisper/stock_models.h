// What is known about the models that openai and distil-whisper published, and their
// files do not say.
#pragma once

#include <vector>

#include "models/family.h"
#include "models/whisper/stored_model.h"

namespace melisma::whisper {

// What the hub asks of a ModelFamily.
std::vector<ShortName> stock_names();
std::string original_of_conversion(std::string_view repository);
std::vector<std::string> stock_vocabulary_lenders(const std::filesystem::path& path);

/// Those of the stock model of this shape, or none. large-v1 has the shape of large-v2, and gets
/// its heads.
std::vector<AlignmentHead> stock_alignment_heads(const ModelShape& shape);

/// Those that the stock model with these weights, in f32, f16 or a quantised type, was found to
/// lose nothing by. Any other model gets none.
Shortcuts stock_shortcuts(const StoredModel& model);

}  // namespace melisma::whisper
