#include "check/product_reference.h"

#include <algorithm>
#include <cmath>

namespace melisma::check {
namespace {

constexpr int64_t kGroup = 64;

/// One number for each group of each row of an operand.
struct GroupSizes {
  Array steps;
  Array magnitudes;
  std::vector<double> norms;  // Of whole rows.
};

/// Independent errors sum as variances, so then both sizes are squares.
GroupSizes group_sizes(const Array& x, ops::Precision precision, Errors errors) {
  const Shape shape = {x.rows(), (x.width() + kGroup - 1) / kGroup};
  const Array steps = rounding_steps(x, precision);
  GroupSizes sizes = {{shape, 0}, {shape, 0}, {}};
  for (int64_t r = 0; r < x.rows(); ++r) {
    for (int64_t i = 0; i < x.width(); ++i) {
      const bool squares = errors == Errors::independent;
      // 16-bit partial sums limit pairs of neighbours too, which can double a contrived row's step.
      const bool doubled = !squares && precision == ops::Precision::int8;
      const double step = steps.row(r)[i] * (doubled ? 2 : 1);
      const double value = x.row(r)[i];
      sizes.steps.row(r)[i / kGroup] = squares ? step * step / 12 : step / 2;
      // The other operand's error multiplies this one as rounded, not as given.
      sizes.magnitudes.row(r)[i / kGroup] +=
          squares ? value * value + step * step / 24 : std::abs(value) + step / 4;
    }
    sizes.norms.push_back(std::sqrt(dot(x.row(r), x.row(r))));
  }
  return sizes;
}

}  // namespace

double rounding_step(Row group, ops::Precision precision) {
  if (precision == ops::Precision::f32 || group.empty()) return 0;
  const double largest = largest_magnitude(group);
  if (precision == ops::Precision::f16) return std::max(largest * 0x1p-10, 0x1p-24);
  const double mean_square = dot(group, group) / static_cast<double>(group.size());
  return std::max(std::sqrt(mean_square) / 25, largest / 127);
}

Array rounding_steps(const Array& x, ops::Precision precision) {
  Array steps(x.shape, 0);
  for (int64_t r = 0; r < x.rows(); ++r) {
    for (const int64_t size : {kGroup, 2 * kGroup}) {
      for (int64_t start = 0; start < x.width(); start += size) {
        const int64_t count = std::min(size, x.width() - start);
        const double step = rounding_step(x.row(r).subspan(start, count), precision);
        for (double& slot : steps.row(r).subspan(start, count)) slot = std::max(slot, step);
      }
    }
  }
  return steps;
}

Expected product(const Array& x, const Array& weights, ops::Precision precision, Errors errors) {
  const GroupSizes a = group_sizes(x, precision, errors);
  const GroupSizes b = group_sizes(weights, precision, errors);
  const bool independent = errors == Errors::independent;
  const double roundoff =
      independent ? sum_roundoff(x.width()) : static_cast<double>(8 + x.width()) * kRoundoff;
  Expected expected;
  expected.reserve(x.rows() * weights.rows());
  for (int64_t r = 0; r < x.rows(); ++r) {
    for (int64_t c = 0; c < weights.rows(); ++c) {
      const double spread =
          dot(a.steps.row(r), b.magnitudes.row(c)) + dot(a.magnitudes.row(r), b.steps.row(c));
      const double rounding = independent ? kDeviations * std::sqrt(spread) : spread;
      expected.push_back({dot(x.row(r), weights.row(c)),
                          rounding + roundoff * a.norms[r] * b.norms[c] + kUnderflow});
    }
  }
  return expected;
}

}  // namespace melisma::check
