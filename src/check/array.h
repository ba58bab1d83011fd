// What references compute with: row-major float64 values on the host.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <string_view>
#include <vector>

#include "melisma/tensor.h"

namespace melisma::check {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
/// The largest relative error of one f32 operation.
inline constexpr double kRoundoff = 0x1p-24;
/// A device may flush anything smaller to zero.
inline constexpr double kUnderflow = 0x1p-125;

using Row = std::span<const double>;

struct Array {
  Array() = default;
  Array(const Shape& shape, double value) : shape(shape), values(shape.count(), value) {}
  Array(const Shape& shape, std::vector<double> values) : shape(shape), values(std::move(values)) {}

  /// Rows run along the last axis.
  int64_t width() const { return shape[-1]; }
  int64_t rows() const { return width() == 0 ? 0 : shape.count() / width(); }
  Row row(int64_t index) const { return Row(values).subspan(index * width(), width()); }
  std::span<double> row(int64_t index) {
    return std::span(values).subspan(index * width(), width());
  }

  Shape shape;
  std::vector<double> values;
};

/// A right result lies within `bound` of `value` before it is rounded to the type that stores it.
/// A value of NaN asks for NaN, and an infinite bound allows anything.
struct Bounded {
  double value = 0;
  double bound = 0;
};

using Expected = std::vector<Bounded>;

Expected exactly(Row values);

/// For each index of `shape` in row-major order, the sum over the axes of (index % period) *
/// stride.
std::vector<int64_t> offsets_of(const Shape& shape, const Shape& strides, const Shape& periods);

/// The items of an array with its last two axes exchanged.
template <class T>
std::vector<T> transpose(const std::vector<T>& items, int64_t rows, int64_t columns) {
  std::vector<T> result(items.size());
  for (int64_t start = 0; start < std::ssize(items); start += rows * columns) {
    for (int64_t r = 0; r < rows; ++r) {
      for (int64_t c = 0; c < columns; ++c) {
        result[start + c * rows + r] = items[start + r * columns + c];
      }
    }
  }
  return result;
}

Array transpose(const Array& array);

/// Reflects an index into [0, count) without repeating the edge.
int64_t mirrored(int64_t index, int64_t count);

double dot(Row a, Row b);
double largest_magnitude(Row values);

/// The error of adding `terms` f32 products in any order, relative to the sum of their magnitudes.
/// Roundings that fall at random grow as the square root of their number.
double sum_roundoff(int64_t terms);

/// The same numbers for the same seed on every machine.
class Random {
 public:
  explicit Random(std::string_view seed);

  int64_t below(int64_t limit) { return static_cast<int64_t>(next() % limit); }
  double uniform(double low, double high);
  Array uniform(const Shape& shape, double low, double high);
  /// Close to normal, with mean 0.
  Array bell(const Shape& shape, double deviation = 1);
  /// Whole numbers in [low, high).
  Array integers(const Shape& shape, int64_t low, int64_t high);

 private:
  uint64_t next();

  uint64_t state_ = 0;
};

}  // namespace melisma::check
