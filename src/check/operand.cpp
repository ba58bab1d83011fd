#include "check/operand.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/half.h"

namespace melisma::check {
namespace {

constexpr int64_t kGuardElements = 128;

template <class T>
void put(T value, std::byte* to) {
  std::memcpy(to, &value, sizeof value);
}

template <class T>
T get(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

void encode(double value, DType dtype, std::byte* to) {
  switch (dtype) {
    case DType::f32:
      return put(static_cast<float>(value), to);
    case DType::f16:
      return put(from_float<Half>(static_cast<float>(value)), to);
    case DType::bf16:
      return put(from_float<BFloat>(static_cast<float>(value)), to);
    case DType::i32:
      return put(static_cast<int32_t>(value), to);
    case DType::i8:
      return put(static_cast<int8_t>(value), to);
  }
}

double decode(const std::byte* from, DType dtype) {
  switch (dtype) {
    case DType::f32:
      return get<float>(from);
    case DType::f16:
      return to_float(get<Half>(from));
    case DType::bf16:
      return to_float(get<BFloat>(from));
    case DType::i32:
      return get<int32_t>(from);
    case DType::i8:
      break;
  }
  return get<int8_t>(from);
}

/// To nearest even, from the definition of the types: the kernels' own conversions are on trial.
double rounded(double value, DType dtype) {
  if (dtype == DType::i32 || dtype == DType::i8) return value;
  const double single = static_cast<float>(value);
  if (dtype == DType::f32 || single == 0 || !std::isfinite(single)) return single;
  const int fraction_bits = dtype == DType::f16 ? 10 : 7;
  const int max_exponent = dtype == DType::f16 ? 15 : 127;
  const double unit =
      std::ldexp(1.0, std::max(std::ilogb(single), 1 - max_exponent) - fraction_bits);
  const double nearest = std::nearbyint(single / unit) * unit;
  return std::abs(nearest) >= std::ldexp(2.0, max_exponent) ? nearest * kInfinity : nearest;
}

bool agrees(double got, const Bounded& want, DType dtype) {
  if (std::isnan(want.value)) return std::isnan(got);
  if (got == want.value || std::isinf(want.bound)) return true;
  return std::abs(got - want.value) <= want.bound ||
         (rounded(want.value - want.bound, dtype) <= got &&
          got <= rounded(want.value + want.bound, dtype));
}

/// The row-major block of memory that a view of `shape` is cut from.
Shape enclosing(Shape shape, Layout layout) {
  if (layout == Layout::transposed) std::swap(shape[-2], shape[-1]);
  if (layout == Layout::outer_swapped) std::swap(shape[0], shape[1]);
  if (layout == Layout::padded || layout == Layout::strided) {
    for (int axis = 0; axis + 1 < shape.rank(); ++axis) shape[axis] += shape[axis] > 1 ? 1 : 0;
    shape[-1] = shape[-1] * (layout == Layout::strided ? 2 : 1) + 3;
  }
  return shape;
}

Tensor cut(Tensor block, const Shape& shape, Layout layout) {
  if (layout == Layout::transposed) return block.transpose(-2, -1);
  if (layout == Layout::outer_swapped) return block.transpose(0, 1);
  if (layout != Layout::padded && layout != Layout::strided) return block;
  for (int axis = 0; axis + 1 < shape.rank(); ++axis) block = block.slice(axis, 0, shape[axis]);
  const int64_t step = layout == Layout::strided ? 2 : 1;
  return block.slice(-1, 1, 1 + shape[-1] * step, step);
}

Shape index_of(int64_t flat, const Shape& shape) {
  Shape index = shape;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    index[axis] = flat % shape[axis];
    flat /= shape[axis];
  }
  return index;
}

}  // namespace

std::string to_string(const Format& format) {
  constexpr std::array<std::string_view, 6> kLayouts = {"",         " unaligned", " padded",
                                                        " swapped", " strided",   " transposed"};
  return fmt::format("{}{}", name_of(format.dtype),
                     kLayouts.at(static_cast<size_t>(format.layout)));
}

Operand::Operand(const Device& device, Array content, const Format& format)
    : Array(std::move(content)) {
  const Shape block = enclosing(shape, format.layout);
  const int64_t start = kGuardElements + (format.layout == Layout::unaligned ? 1 : 0);
  allocation_ = Tensor::empty(device, {start + block.count() + kGuardElements}, format.dtype);
  tensor =
      cut(allocation_.slice(0, start, start + block.count()).reshape(block), shape, format.layout);
  offsets_ = offsets_of(shape, tensor.strides(), shape);
  for (int64_t& offset : offsets_) offset += tensor.offset();
  for (double& value : values) {
    std::array<std::byte, 4> bytes = {};
    encode(value, format.dtype, bytes.data());
    value = decode(bytes.data(), format.dtype);
  }
}

void Operand::reset(std::byte blank, std::byte guard) {
  const size_t size = size_of(tensor.dtype());
  guard_ = guard;
  std::vector<std::byte> bytes(allocation_.count() * size, guard);
  for (size_t i = 0; i < offsets_.size(); ++i) {
    std::byte* element = &bytes[offsets_[i] * size];
    if (values.empty()) {
      std::fill_n(element, size, blank);
    } else {
      encode(values[i], tensor.dtype(), element);
    }
  }
  allocation_.upload(bytes);
}

void Operand::read_back() {
  const auto size = static_cast<int64_t>(size_of(tensor.dtype()));
  std::vector<std::byte> bytes(allocation_.count() * size);
  allocation_.download(bytes);
  result = Array(shape, 0);
  for (size_t i = 0; i < offsets_.size(); ++i) {
    std::byte* element = &bytes[offsets_[i] * size];
    result.values[i] = decode(element, tensor.dtype());
    std::fill_n(element, size, guard_);
  }
  const auto changed = std::ranges::find_if(bytes, [&](std::byte byte) { return byte != guard_; });
  if (changed != bytes.end()) {
    throw Mismatch(fmt::format("wrote outside the tensor, {} elements from its first",
                               (changed - bytes.begin()) / size - tensor.offset()));
  }
}

void Operand::compare(const Expected& expected) const {
  if (expected.size() != result.values.size()) throw std::logic_error("a reference of wrong size");
  int64_t wrong = 0;
  int64_t first = 0;
  for (int64_t i = std::ssize(expected) - 1; i >= 0; --i) {
    if (agrees(result.values[i], expected[i], tensor.dtype())) continue;
    ++wrong;
    first = i;
  }
  if (wrong == 0) return;
  throw Mismatch(fmt::format("{} of {} are wrong; at {} expected {:.9g} within {:.3g}, got {:.9g}",
                             wrong, expected.size(), melisma::to_string(index_of(first, shape)),
                             expected[first].value, expected[first].bound, result.values[first]));
}

}  // namespace melisma::check
