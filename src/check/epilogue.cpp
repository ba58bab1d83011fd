#include "check/epilogue.h"

namespace melisma::check {
namespace {

using Residual = EpilogueCase::Residual;

Bounded activated(ops::Activation activation, Bounded y) {
  constexpr double kSteepestGelu = 1.13;
  constexpr double kSteepestSilu = 1.1;
  switch (activation) {
    case ops::Activation::none:
      break;
    case ops::Activation::gelu: {
      const Bounded exact = gelu_reference(y.value);
      return {exact.value, exact.bound + kSteepestGelu * y.bound};
    }
    case ops::Activation::relu:
      return y.value < 0 ? Bounded{0, std::max(0.0, y.value + y.bound)} : y;
    case ops::Activation::silu: {
      const Bounded exact = silu_reference(y.value);
      return {exact.value, exact.bound + kSteepestSilu * y.bound};
    }
  }
  return y;
}

std::string_view suffix_of(ops::Activation activation) {
  switch (activation) {
    case ops::Activation::none:
      break;
    case ops::Activation::gelu:
      return ", gelu";
    case ops::Activation::relu:
      return ", relu";
    case ops::Activation::silu:
      return ", silu";
  }
  return "";
}

/// For products whose rows have the length of `bias`. That and `residual` may be empty.
void apply_epilogue(Expected& products, Row bias, ops::Activation activation, Row residual) {
  const auto add = [](Bounded& sum, double term) {
    sum = {sum.value + term, sum.bound + 4 * kRoundoff * std::abs(term)};
  };
  for (size_t i = 0; i < products.size(); ++i) {
    Bounded& y = products[i];
    if (!bias.empty()) add(y, bias[i % bias.size()]);
    y = activated(activation, y);
    if (!residual.empty()) add(y, residual[i]);
  }
}

}  // namespace

std::vector<EpilogueCase> epilogue_cases() {
  using enum ops::Activation;
  return {{true},
          {false, gelu},
          {true, relu},
          {false, silu},
          {false, none, Residual::separate},
          {true, none, Residual::in_place},
          {true, gelu, Residual::separate}};
}

std::string to_string(const EpilogueCase& epilogue) {
  constexpr std::array kResiduals = {"", ", residual", ", residual in place"};
  return std::string(epilogue.bias ? ", bias" : "").append(suffix_of(epilogue.activation)) +
         kResiduals.at(static_cast<size_t>(epilogue.residual));
}

ProductOutput expect_product(Trial& trial, Expected products, const Shape& shape,
                             const Format& format, const EpilogueCase& epilogue) {
  constexpr double kDeviation = 8;  // Well above the products' own bounds.
  ops::Epilogue operands = {.activation = epilogue.activation};
  Row bias;
  if (epilogue.bias) {
    const bool is_half = format.dtype == DType::f16 && epilogue.activation != ops::Activation::relu;
    const Operand& operand = trial.input(trial.random.bell({shape[-1]}, kDeviation),
                                         {is_half ? DType::f16 : DType::f32});
    operands.bias = operand.tensor;
    bias = operand.values;
  }
  const bool in_place = epilogue.residual == Residual::in_place;
  const Operand* residual = nullptr;
  if (epilogue.residual != Residual::none) {
    residual = &trial.input(trial.random.bell(shape, kDeviation),
                            in_place ? format : Format{format.dtype});
    operands.residual = residual->tensor;
  }
  const Operand& out = in_place ? *residual : trial.output(shape, format);
  apply_epilogue(products, bias, epilogue.activation, residual ? Row(residual->values) : Row());
  trial.expect(out, std::move(products));
  return {out.tensor, operands};
}

}  // namespace melisma::check
