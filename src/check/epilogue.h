// The activation functions and the epilogue of a product: their references, and their cases.
#pragma once

#include <cmath>
#include <numbers>
#include <string>

#include "check/product_reference.h"
#include "check/trial.h"

namespace melisma::check {

inline Bounded tanh_reference(double x) {
  const double y = std::tanh(x);
  return {y, 1e-6 * std::abs(y) + kUnderflow};
}

inline Bounded gelu_reference(double x) {
  const double y = x * std::erfc(-x / std::numbers::sqrt2) / 2;
  return {y, 1e-6 * std::max(1.0, y)};
}

inline double sigmoid_reference(double x) { return 1 / (1 + std::exp(-x)); }

inline Bounded silu_reference(double x) {
  const double y = x * sigmoid_reference(x);
  return {y, 1e-6 * std::max(1.0, y)};
}

struct EpilogueCase {
  enum class Residual { none, separate, in_place };

  bool bias = false;
  ops::Activation activation = ops::Activation::none;
  Residual residual = Residual::none;
};

/// Each part alone, and the combinations that the models use.
std::vector<EpilogueCase> epilogue_cases();
std::string to_string(const EpilogueCase& epilogue);

struct ProductOutput {
  Tensor out;
  ops::Epilogue epilogue;
};

/// Makes an output of `shape`, [..., outputs], and the operands of its epilogue, and tells the
/// trial to expect `products` after that epilogue.
ProductOutput expect_product(Trial& trial, Expected products, const Shape& shape,
                             const Format& format, const EpilogueCase& epilogue);

}  // namespace melisma::check
