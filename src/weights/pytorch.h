// What torch.save writes: `.pt`, `.pth` and pytorch_model.bin.
#pragma once

#include <map>
#include <string>

#include "weights/stored_tensor.h"

namespace melisma {

/// The saved dictionary. What lies in a dictionary within it is named by the keys that lead there,
/// as `dims/n_mels`. Other values, and those whose key is no string, are passed over.
struct PyTorchContents {
  StoredTensors tensors;
  std::map<std::string, int64_t> integers;
};

/// Whether the file begins as PyTorch's do, which any zip archive does.
bool is_pytorch(const ModelFile& file);

/// Runs nothing, and copies no tensor. A file that names any Python class or function but those of
/// dense tensors and dictionaries is refused.
PyTorchContents read_pytorch(const ModelFile& file);

}  // namespace melisma
