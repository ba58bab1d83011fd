// Tensors as files hold them.
#pragma once

#include <bit>
#include <cstring>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "melisma/tensor.h"
#include "weights/model_file.h"

namespace melisma {

/// The quantised ones are ggml's, in blocks of 32 values along the last axis.
enum class Encoding { f32, f16, bf16, q4_0, q4_1, q5_0, q5_1, q8_0 };

/// A little-endian value at any alignment.
template <class T>
T read_unaligned(const char* bytes) {
  static_assert(std::endian::native == std::endian::little);
  T value;
  std::memcpy(&value, bytes, sizeof(T));
  return value;
}

class StoredTensor {
 public:
  /// The tensor whose data begins at `offset`. Throws unless the file holds all of it.
  StoredTensor(ModelFile file, std::string name, Encoding encoding, const Shape& shape,
               uint64_t offset);

  const Shape& shape() const { return shape_; }
  std::string_view bytes() const { return bytes_; }
  bool is_quantized() const { return encoding_ >= Encoding::q4_0; }
  /// Whether the two are the same bit for bit.
  bool is_copy_of(const StoredTensor& other) const;

  /// The first values, as many as `values` holds: whole blocks, and no more than there are.
  void read(std::span<float> values) const;
  /// Throws unless it has the expected shape, axes of extent 1 apart. Aligned floating data is
  /// borrowed from the file; quantised data becomes f32.
  Tensor load(const Shape& expected, const Device& device) const;

 private:
  Tensor dequantized(const Device& device) const;

  ModelFile file_;
  std::string name_;
  Encoding encoding_;
  Shape shape_;
  std::string_view bytes_;
};

using StoredTensors = std::map<std::string, StoredTensor>;

}  // namespace melisma
