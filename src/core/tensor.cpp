#include "melisma/tensor.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/backend.h"
#include "core/fail.h"

namespace melisma {
namespace {

constexpr ErrorKind kWrongCall = ErrorKind::invalid_argument;
constexpr int64_t kMaxElements = int64_t{1} << 46;  // Keeps every byte offset far from overflow.

size_t checked_bytes(const Shape& shape, DType dtype) {
  int64_t count = 1;
  for (const int64_t extent : shape) {
    if (extent < 0 || extent > kMaxElements / count) {
      fail(kWrongCall, "Tensor: expected extents from 0 and at most 2^46 elements, got {}",
           to_string(shape));
    }
    count *= std::max<int64_t>(extent, 1);
  }
  return shape.count() * size_of(dtype);
}

Shape row_major_strides(const Shape& shape) {
  Shape strides = shape;
  int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

Shape without(const Shape& shape, int axis) {
  Shape result;
  for (int i = 0; i < shape.rank(); ++i) {
    if (i != axis) result.push_back(shape[i]);
  }
  return result;
}

Shape with(const Shape& shape, int axis, int64_t value) {
  Shape result;
  for (int i = 0; i <= shape.rank(); ++i) {
    result.push_back(i == axis ? value : shape[i < axis ? i : i - 1]);
  }
  return result;
}

void require_size(std::string_view method, const Tensor& tensor, size_t bytes) {
  const size_t expected = tensor.count() * size_of(tensor.dtype());
  if (bytes != expected) {
    fail(kWrongCall, "{}: expected {} bytes for {} {}, got {}", method, expected,
         name_of(tensor.dtype()), to_string(tensor.shape()), bytes);
  }
}

/// A row-major copy on the same device.
Tensor copied_as(const Tensor& tensor, DType dtype) {
  Tensor result = Tensor::empty(tensor.device(), tensor.shape(), dtype);
  if (tensor.count() > 0) tensor.device().backend().run(calls::Copy{tensor, result});
  return result;
}

}  // namespace

size_t size_of(DType dtype) {
  constexpr std::array<size_t, 5> kSizes = {4, 2, 2, 4, 1};
  return kSizes.at(static_cast<size_t>(dtype));
}

std::string_view name_of(DType dtype) {
  constexpr std::array<std::string_view, 5> kNames = {"f32", "f16", "bf16", "i32", "i8"};
  return kNames.at(static_cast<size_t>(dtype));
}

Shape::Shape(std::initializer_list<int64_t> extents) : Shape(std::span(extents)) {}

Shape::Shape(std::span<const int64_t> extents) {
  for (const int64_t extent : extents) push_back(extent);
}

int64_t Shape::count() const {
  int64_t count = 1;
  for (const int64_t extent : *this) count *= extent;
  return count;
}

void Shape::push_back(int64_t extent) {
  if (rank_ == kMaxRank) fail(kWrongCall, "Shape: expected at most {} axes, got more", kMaxRank);
  values_[rank_++] = extent;
}

std::string to_string(const Shape& shape) {
  std::string text;
  for (const int64_t extent : shape) text += fmt::format("{}{}", text.empty() ? "" : ", ", extent);
  return "[" + text + "]";
}

Tensor::Tensor(std::shared_ptr<Buffer> buffer, const Shape& shape, DType dtype)
    : buffer_(std::move(buffer)),
      shape_(shape),
      strides_(row_major_strides(shape)),
      dtype_(dtype) {}

Tensor Tensor::empty(const Device& device, const Shape& shape, DType dtype) {
  return {device.backend().allocate(device, checked_bytes(shape, dtype)), shape, dtype};
}

Tensor Tensor::from(const Device& device, const Shape& shape, std::span<const float> values) {
  Tensor tensor = empty(device, shape, DType::f32);
  tensor.upload(std::as_bytes(values));
  return tensor;
}

Tensor Tensor::from(const Device& device, const Shape& shape, std::span<const int32_t> values) {
  Tensor tensor = empty(device, shape, DType::i32);
  tensor.upload(std::as_bytes(values));
  return tensor;
}

Tensor Tensor::over(std::shared_ptr<Buffer> buffer, const Shape& shape, const Shape& strides,
                    DType dtype) {
  checked_bytes(shape, dtype);
  Tensor tensor(std::move(buffer), shape, dtype);
  tensor.strides_ = strides;
  return tensor;
}

Tensor Tensor::borrow(const Device& device, const Shape& shape, DType dtype,
                      std::shared_ptr<const void> data) {
  const size_t bytes = checked_bytes(shape, dtype);
  if ((!data && bytes > 0) || reinterpret_cast<uintptr_t>(data.get()) % size_of(dtype) != 0) {
    fail(kWrongCall, "borrow: expected memory aligned for {}, got {}", name_of(dtype), data.get());
  }
  return {device.backend().borrow(device, std::move(data), bytes), shape, dtype};
}

Tensor Tensor::adopt(const Device& device, const Shape& shape, const Shape& strides, DType dtype,
                     const std::shared_ptr<void>& first) {
  if (checked_bytes(shape, dtype) == 0) return empty(device, shape, dtype);
  if (strides.rank() != shape.rank()) {
    fail(kWrongCall, "adopt: expected {} strides, got {}", shape.rank(), to_string(strides));
  }
  int64_t spanned = 1;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (strides[axis] < 0) fail(kWrongCall, "expected no negative stride: {}", to_string(strides));
    spanned += (shape[axis] - 1) * strides[axis];
  }
  if (!first || reinterpret_cast<uintptr_t>(first.get()) % size_of(dtype) != 0) {
    fail(kWrongCall, "expected memory aligned for {}", name_of(dtype));
  }
  auto buffer = device.backend().adopt(device, first, spanned * size_of(dtype));
  if (!buffer) fail(ErrorKind::device, "{}: cannot share memory", device.info().name);
  return over(std::move(buffer), shape, strides, dtype);
}

void* Tensor::address() const {
  auto* start = static_cast<std::byte*>(buffer_ ? buffer_->address() : nullptr);
  return start != nullptr ? start + offset_ * size_of(dtype_) : nullptr;
}

const Device& Tensor::device() const {
  if (!buffer_) fail(kWrongCall, "Tensor: expected a tensor, got none");
  return buffer_->device();
}

bool Tensor::is_contiguous() const {
  int64_t expected = 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    if (shape_[axis] != 1 && strides_[axis] != expected) return count() == 0;
    expected *= shape_[axis];
  }
  return true;
}

int Tensor::checked_axis(std::string_view method, int axis, int rank) const {
  if (axis < -rank || axis >= rank) {
    fail(kWrongCall, "{}: expected an axis of {}, got {}", method, to_string(shape_), axis);
  }
  return axis < 0 ? axis + rank : axis;
}

Tensor Tensor::slice(int axis, int64_t begin, int64_t end, int64_t step) const {
  axis = checked_axis("slice", axis, rank());
  if (begin < 0 || begin > end || end > shape_[axis] || step < 1 || step > kMaxElements) {
    fail(kWrongCall, "slice: expected a range within axis {} of {}, got {} to {} in steps of {}",
         axis, to_string(shape_), begin, end, step);
  }
  Tensor view = *this;
  view.shape_[axis] = divide_up(end - begin, step);
  if (view.shape_[axis] > 0) view.offset_ += begin * strides_[axis];
  if (view.shape_[axis] > 1) view.strides_[axis] *= step;
  return view;
}

Tensor Tensor::select(int axis, int64_t index) const {
  axis = checked_axis("select", axis, rank());
  Tensor view = slice(axis, index, index + 1);
  view.shape_ = without(shape_, axis);
  view.strides_ = without(strides_, axis);
  return view;
}

Tensor Tensor::transpose(int first_axis, int second_axis) const {
  first_axis = checked_axis("transpose", first_axis, rank());
  second_axis = checked_axis("transpose", second_axis, rank());
  Tensor view = *this;
  std::swap(view.shape_[first_axis], view.shape_[second_axis]);
  std::swap(view.strides_[first_axis], view.strides_[second_axis]);
  return view;
}

Tensor Tensor::unsqueeze(int axis) const {
  axis = checked_axis("unsqueeze", axis, rank() + 1);
  Tensor view = *this;
  view.shape_ = with(shape_, axis, 1);
  view.strides_ = with(strides_, axis, axis < rank() ? shape_[axis] * strides_[axis] : 1);
  return view;
}

Tensor Tensor::split(int axis, int64_t inner) const {
  axis = checked_axis("split", axis, rank());
  if (inner < 1 || shape_[axis] % inner != 0) {
    fail(kWrongCall, "split: expected a divisor of axis {} of {}, got {}", axis, to_string(shape_),
         inner);
  }
  Tensor view = *this;
  view.shape_ = with(shape_, axis, shape_[axis] / inner);
  view.strides_ = with(strides_, axis, strides_[axis] * inner);
  view.shape_[axis + 1] = inner;
  return view;
}

Tensor Tensor::reshape(const Shape& shape) const {
  if (!is_contiguous() || checked_bytes(shape, dtype_) != count() * size_of(dtype_)) {
    fail(kWrongCall, "reshape: expected a contiguous tensor that fills {}, got {} with strides {}",
         to_string(shape), to_string(shape_), to_string(strides_));
  }
  Tensor view = *this;
  view.shape_ = shape;
  view.strides_ = row_major_strides(shape);
  return view;
}

Tensor Tensor::reinterpret(DType dtype) const {
  if (size_of(dtype) != size_of(dtype_)) {
    fail(kWrongCall, "reinterpret: expected a type of the size of {}, got {}", name_of(dtype_),
         name_of(dtype));
  }
  Tensor view = *this;
  view.dtype_ = dtype;
  return view;
}

void Tensor::upload(std::span<const std::byte> bytes) const {
  Backend& backend = device().backend();
  require_size("upload", *this, bytes.size());
  if (!is_contiguous()) {
    fail(kWrongCall, "upload: expected a contiguous tensor, got {} with strides {}",
         to_string(shape_), to_string(strides_));
  }
  backend.upload(bytes, *buffer_, offset_ * size_of(dtype_));
}

void Tensor::download(std::span<std::byte> bytes) const {
  Backend& backend = device().backend();
  require_size("download", *this, bytes.size());
  const Tensor source = is_contiguous() ? *this : copied_as(*this, dtype_);
  backend.download(*source.buffer_, source.offset_ * size_of(dtype_), bytes);
}

std::vector<float> Tensor::to_floats() const {
  if (dtype_ == DType::i32 || dtype_ == DType::i8) {
    fail(kWrongCall, "to_floats: expected f32, f16 or bf16, got {}", name_of(dtype_));
  }
  std::vector<float> values(count());
  const Tensor source = dtype_ == DType::f32 ? *this : copied_as(*this, DType::f32);
  source.download(std::as_writable_bytes(std::span(values)));
  return values;
}

}  // namespace melisma
