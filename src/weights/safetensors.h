#pragma once

#include <set>
#include <string>

#include "weights/stored_tensor.h"

namespace melisma {

/// The tensors of a safetensors file, which must all be F32, F16 or BF16.
StoredTensors read_safetensors(const ModelFile& file);

/// The files that an index of shards names, all of them in its own folder.
std::set<std::string> read_shard_names(const ModelFile& file);

}  // namespace melisma
