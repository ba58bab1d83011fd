#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "melisma/device.h"
#include "melisma/export.h"

namespace melisma {

class Buffer;

enum class DType { f32, f16, bf16, i32, i8 };

MELISMA_EXPORT size_t size_of(DType dtype);
MELISMA_EXPORT std::string_view name_of(DType dtype);

/// Up to kMaxRank extents or strides, outermost first. Never allocates.
class MELISMA_EXPORT Shape {
 public:
  static constexpr int kMaxRank = 8;

  Shape() = default;
  Shape(std::initializer_list<int64_t> extents);
  explicit Shape(std::span<const int64_t> extents);

  int rank() const { return rank_; }
  /// The product of the extents: 1 at rank 0.
  int64_t count() const;
  /// A negative axis counts from the end. Unchecked.
  int64_t operator[](int axis) const { return values_[axis < 0 ? axis + rank_ : axis]; }
  int64_t& operator[](int axis) { return values_[axis < 0 ? axis + rank_ : axis]; }
  void push_back(int64_t extent);

  const int64_t* begin() const { return values_.data(); }
  const int64_t* end() const { return values_.data() + rank_; }
  bool operator==(const Shape&) const = default;

 private:
  std::array<int64_t, kMaxRank> values_{};
  int rank_ = 0;
};

/// Such as `[2, 3]`.
MELISMA_EXPORT std::string to_string(const Shape& shape);

/// A typed, strided view of memory on one device. Copies and views share that memory, so `const`
/// protects the view, not the elements. A negative axis counts from the end.
class MELISMA_EXPORT Tensor {
 public:
  /// No tensor, which is how an optional argument is left out.
  Tensor() = default;

  /// Row-major and uninitialised.
  static Tensor empty(const Device& device, const Shape& shape, DType dtype = DType::f32);
  /// A copy of row-major host values.
  static Tensor from(const Device& device, const Shape& shape, std::span<const float> values);
  static Tensor from(const Device& device, const Shape& shape, std::span<const int32_t> values);
  /// Row-major host memory, aligned for `dtype`. The CPU uses it in place for as long as the tensor
  /// or a view of it lives, and holds `data` that long; other devices copy it.
  static Tensor borrow(const Device& device, const Shape& shape, DType dtype,
                       std::shared_ptr<const void> data);
  /// Another library's memory on `device`, in place, which is held as `borrow` holds it. Strides
  /// are in elements. Throws Error (device) if the device's memory has no addresses.
  static Tensor adopt(const Device& device, const Shape& shape, const Shape& strides, DType dtype,
                      const std::shared_ptr<void>& first);

  explicit operator bool() const { return buffer_ != nullptr; }
  const Device& device() const;
  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  /// In elements, never negative.
  const Shape& strides() const { return strides_; }
  int rank() const { return shape_.rank(); }
  int64_t extent(int axis) const { return shape_[axis]; }
  int64_t stride(int axis) const { return strides_[axis]; }
  int64_t count() const { return shape_.count(); }
  bool is_contiguous() const;
  /// Of the first element, as other libraries on its device know it; null if there is none.
  void* address() const;

  /// Indices [begin, end) of an axis, every `step`th.
  Tensor slice(int axis, int64_t begin, int64_t end, int64_t step = 1) const;
  /// One index of an axis, which is dropped.
  Tensor select(int axis, int64_t index) const;
  Tensor transpose(int first_axis, int second_axis) const;
  /// A new axis of extent 1, which becomes axis number `axis`.
  Tensor unsqueeze(int axis) const;
  /// One axis as two: [extent / inner, inner].
  Tensor split(int axis, int64_t inner) const;
  /// The same elements of a contiguous tensor under another shape.
  Tensor reshape(const Shape& shape) const;
  /// The same bytes as another type of the same size.
  Tensor reinterpret(DType dtype) const;

  /// Copies all elements, row-major, from or to host memory of exactly their size. upload needs a
  /// contiguous tensor.
  void upload(std::span<const std::byte> bytes) const;
  void download(std::span<std::byte> bytes) const;
  /// All elements of an f32, f16 or bf16 tensor, row-major.
  std::vector<float> to_floats() const;

  /// The library's own way in; Buffer is not part of the public API.
  Buffer& buffer() const { return *buffer_; }
  /// The library's own way to view another library's memory. The buffer must hold every element.
  static Tensor over(std::shared_ptr<Buffer> buffer, const Shape& shape, const Shape& strides,
                     DType dtype);
  /// Where the first element lies in the buffer, in elements.
  int64_t offset() const { return offset_; }

 private:
  Tensor(std::shared_ptr<Buffer> buffer, const Shape& shape, DType dtype);
  int checked_axis(std::string_view method, int axis, int rank) const;

  std::shared_ptr<Buffer> buffer_;
  Shape shape_;
  Shape strides_;
  int64_t offset_ = 0;
  DType dtype_ = DType::f32;
};

}  // namespace melisma
