// The weights of an ONNX file. Its graph is not read, let alone run.
#pragma once

#include "weights/stored_tensor.h"

namespace melisma {

/// The initialisers of the main graph. Those that are not floating and in the file cannot be read.
StoredTensors read_onnx(const ModelFile& file);

}  // namespace melisma
