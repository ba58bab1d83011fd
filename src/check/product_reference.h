// Float64 products, and how far from them a device may be at each precision.
#pragma once

#include "check/array.h"
#include "melisma/ops.h"

namespace melisma::check {

/// A bound on independent errors is this many standard deviations of their sum.
inline constexpr double kDeviations = 7;

enum class Errors {
  independent,  ///< Random operands: roundings add in quadrature.
  aligned,      ///< Contrived operands: every rounding may err in the same direction.
};

/// The spacing of the values that a group of operands may be rounded to. int8 has 1/25 of the root
/// mean square or 1/127 of the largest magnitude, whichever is more.
double rounding_step(Row group, ops::Precision precision);

/// For each element of x, the larger step of the groups of 64 and of 128 in its row that hold it.
Array rounding_steps(const Array& x, ops::Precision precision);

/// [rows of x, rows of weights]: the dot product of each pair of rows.
Expected product(const Array& x, const Array& weights,
                 ops::Precision precision = ops::Precision::f32,
                 Errors errors = Errors::independent);

}  // namespace melisma::check
