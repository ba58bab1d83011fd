#include "weights/ggml.h"

#include <algorithm>
#include <array>
#include <vector>

namespace melisma {
namespace {

constexpr std::string_view kTypesRead = "f32, f16, q8_0, q5_1, q5_0, q4_1 or q4_0";

/// Headers and tensors number their types differently, but for these.
void refuse_k_quants(const ModelFile& file, int32_t type) {
  constexpr int32_t kQ2K = 10;
  constexpr int32_t kQ6K = 14;
  if (type >= kQ2K && type <= kQ6K) {
    reject(file.name(), "the K-quant type q{}_K is not read; use {}", type - kQ2K + 2, kTypesRead);
  }
}

Encoding encoding_of(const ModelFile& file, const std::string& name, int32_t type) {
  constexpr std::array<std::pair<int32_t, Encoding>, 7> kTypes = {{{0, Encoding::f32},
                                                                   {1, Encoding::f16},
                                                                   {2, Encoding::q4_0},
                                                                   {3, Encoding::q4_1},
                                                                   {6, Encoding::q5_0},
                                                                   {7, Encoding::q5_1},
                                                                   {8, Encoding::q8_0}}};
  for (const auto& [code, encoding] : kTypes) {
    if (code == type) return encoding;
  }
  refuse_k_quants(file, type);
  reject(file.name(), "tensor {} has type {}, which is not {}", quote(name), type, kTypesRead);
}

}  // namespace

/// The header's type is 1000 times the version of the block layouts, plus a code.
void check_ggml_file_type(const ModelFile& file, int32_t type) {
  const int32_t code = type % 1000;
  refuse_k_quants(file, code);
  const bool is_quantized = code != 0 && code != 1;
  if (is_quantized && type / 1000 != 2) {
    reject(file.name(), "quantised in version {} of the format, not 2; quantise it again",
           type / 1000);
  }
}

StoredTensors read_ggml_tensors(FileCursor& cursor) {
  constexpr size_t kMaxTensors = 4096;  // A model of 64 layers has about 1300.
  StoredTensors tensors;
  while (!cursor.at_end()) {
    const int rank = cursor.read_within("a tensor's rank", 1, 4);
    const int name_length = cursor.read_within("the length of a tensor's name", 1, 256);
    const int32_t type = cursor.read<int32_t>();
    std::vector<int64_t> extents(rank);  // The file has the innermost first.
    std::generate(extents.rbegin(), extents.rend(), [&] { return cursor.read<int32_t>(); });
    const std::string name(cursor.take(name_length));
    StoredTensor tensor(cursor.file(), name, encoding_of(cursor.file(), name, type), Shape(extents),
                        cursor.offset());
    cursor.take(tensor.bytes().size());
    if (!tensors.emplace(name, std::move(tensor)).second) {
      reject(cursor.file().name(), "tensor {} is given twice", quote(name));
    }
    if (tensors.size() > kMaxTensors) {
      reject(cursor.file().name(), "more than {} tensors", kMaxTensors);
    }
  }
  return tensors;
}

}  // namespace melisma
