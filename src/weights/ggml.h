// The tensors of a ggml file, such as whisper.cpp's `.bin`. A header of the model's own comes
// before them. All is little-endian, with no padding anywhere.
#pragma once

#include "weights/stored_tensor.h"

namespace melisma {

inline constexpr std::string_view kGgmlMagic = "lmgg";

/// Takes the header's number for the type of the weights, and throws unless they can be read.
void check_ggml_file_type(const ModelFile& file, int32_t type);

/// From the cursor to the end of the file.
StoredTensors read_ggml_tensors(FileCursor& cursor);

}  // namespace melisma
