#include "check/array.h"

#include <cmath>

namespace melisma::check {

Expected exactly(Row values) {
  Expected expected;
  expected.reserve(values.size());
  for (const double value : values) expected.push_back({value});
  return expected;
}

std::vector<int64_t> offsets_of(const Shape& shape, const Shape& strides, const Shape& periods) {
  std::vector<int64_t> offsets = {0};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    std::vector<int64_t> longer;
    longer.reserve(offsets.size() * shape[axis]);
    for (const int64_t offset : offsets) {
      for (int64_t i = 0; i < shape[axis]; ++i) {
        longer.push_back(offset + i % periods[axis] * strides[axis]);
      }
    }
    offsets = std::move(longer);
  }
  return offsets;
}

Array transpose(const Array& array) {
  Shape shape = array.shape;
  std::swap(shape[-2], shape[-1]);
  return {shape, transpose(array.values, array.shape[-2], array.shape[-1])};
}

int64_t mirrored(int64_t index, int64_t count) {
  if (count == 1) return 0;
  while (index < 0 || index >= count) index = index < 0 ? -index : 2 * count - 2 - index;
  return index;
}

double dot(Row a, Row b) {
  std::array<double, 4> sums = {};  // Four chains, because this is where the table's time goes.
  size_t i = 0;
  for (; i + 4 <= a.size(); i += 4) {
    sums[0] += a[i] * b[i];
    sums[1] += a[i + 1] * b[i + 1];
    sums[2] += a[i + 2] * b[i + 2];
    sums[3] += a[i + 3] * b[i + 3];
  }
  for (; i < a.size(); ++i) sums[0] += a[i] * b[i];
  return sums[0] + sums[1] + sums[2] + sums[3];
}

double largest_magnitude(Row values) {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

double sum_roundoff(int64_t terms) { return (8 + 2 * std::sqrt(terms)) * kRoundoff; }

Random::Random(std::string_view seed) {
  for (const char letter : seed) state_ = next() + static_cast<unsigned char>(letter);
}

uint64_t Random::next() {  // SplitMix64
  uint64_t bits = state_ += 0x9E3779B97F4A7C15U;
  bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
  return bits ^ (bits >> 31U);
}

double Random::uniform(double low, double high) {
  return low + (high - low) * static_cast<double>(next() >> 11U) * 0x1p-53;
}

Array Random::uniform(const Shape& shape, double low, double high) {
  Array array(shape, 0);
  for (double& value : array.values) value = uniform(low, high);
  return array;
}

Array Random::bell(const Shape& shape, double deviation) {
  Array array(shape, 0);
  // Three draws from [-1, 1] have a variance of 1 together.
  for (int draw = 0; draw < 3; ++draw) {
    for (double& value : array.values) value += uniform(-deviation, deviation);
  }
  return array;
}

Array Random::integers(const Shape& shape, int64_t low, int64_t high) {
  Array array(shape, 0);
  for (double& value : array.values) value = static_cast<double>(low + below(high - low));
  return array;
}

}  // namespace melisma::check
