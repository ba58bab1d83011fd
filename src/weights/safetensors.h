#pragma once

#include <set>
#include <string>

#include "weights/stored_tensor.h"

namespace melisma {

/// Tensors of any type but F32, F16 and BF16 are there by name, and cannot be read.
StoredTensors read_safetensors(const ModelFile& file);

/// The files that an index of shards names, in this format or another, all of them in its own
/// folder.
std::set<std::string> read_shard_names(const ModelFile& file);

}  // namespace melisma
