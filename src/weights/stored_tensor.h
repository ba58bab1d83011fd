// Tensors as files hold them.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>

#include "melisma/tensor.h"
#include "weights/model_file.h"

namespace melisma {

/// The quantised ones are ggml's, in blocks of 32 values along the last axis.
enum class Encoding { f32, f16, bf16, q4_0, q4_1, q5_0, q5_1, q8_0 };

class StoredTensor {
 public:
  /// The tensor whose data begins at `offset`. Throws unless the file holds all of it. `strides`
  /// count values and are for floating types; without them the values are in row-major order.
  StoredTensor(ModelFile file, std::string name, Encoding encoding, const Shape& shape,
               uint64_t offset, const Shape& strides = {});
  /// One that cannot be a weight, such as a counter. Only reading or loading it throws, so it does
  /// no harm to a model that has no use for it. `cause` follows its name in the message.
  static StoredTensor unread(ModelFile file, std::string name, std::string cause);
  static StoredTensor of_unread_type(ModelFile file, std::string name, std::string_view type);

  const Shape& shape() const { return shape_; }
  /// From its first value to its last.
  std::string_view bytes() const { return bytes_; }
  bool is_quantized() const { return encoding_ >= Encoding::q4_0; }
  /// Whether the two are the same bit for bit.
  bool is_copy_of(const StoredTensor& other) const;

  /// The first values, as many as `values` holds: whole blocks, and no more than there are.
  void read(std::span<float> values) const;
  /// Throws unless it has the expected shape, axes of extent 1 apart. Floating data that is
  /// aligned and in order is borrowed from the file; quantised data becomes f32.
  Tensor load(const Shape& expected, const Device& device) const;

 private:
  StoredTensor(ModelFile file, std::string name) : file_(std::move(file)), name_(std::move(name)) {}

  bool is_strided() const { return strides_.rank() > 0; }
  void require_readable() const;
  /// Of a strided tensor: the bytes of some rows along its last axis, in row-major order.
  std::string gather(int64_t first_row, int64_t rows) const;
  Tensor gathered(const Device& device) const;
  Tensor dequantized(const Device& device) const;

  ModelFile file_;
  std::string name_;
  Encoding encoding_ = Encoding::f32;
  Shape shape_;
  Shape strides_;  ///< None if the values are in order.
  std::string_view bytes_;
  std::string why_unread_;
};

using StoredTensors = std::map<std::string, StoredTensor>;

/// Shape::push_back for an extent or stride from a file, which may give too many.
void add_axis(Shape& shape, int64_t extent, const ModelFile& file, std::string_view tensor);

}  // namespace melisma
