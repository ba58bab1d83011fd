// The table of cases, and what the files that fill it share.
#pragma once

#include <fmt/format.h>

#include <functional>
#include <string>
#include <vector>

#include "check/check.h"
#include "check/trial.h"
#include "core/calls.h"

namespace melisma::check {

struct Case {
  std::string_view op;
  std::string arguments;
  Size size;
  std::function<void(Trial&)> body;

  std::string name() const { return std::string(op) + ": " + arguments; }
};

class Table {
 public:
  /// `work` is roughly the number of multiply-adds or of elements touched, and decides the Size.
  void add(std::string_view op, std::string arguments, int64_t work,
           std::function<void(Trial&)> body);

  std::vector<Case> cases() && { return std::move(cases_); }

 private:
  std::vector<Case> cases_;
};

/// add_cases(table, Of<Call>()) adds the cases of one call.
template <class Call>
struct Of {};

#define MELISMA_DECLARE_CASES(Name) void add_cases(Table& table, Of<calls::Name>);
MELISMA_CALLS(MELISMA_DECLARE_CASES)
#undef MELISMA_DECLARE_CASES

using enum DType;
using enum Layout;
using ops::Precision;

inline constexpr std::array kFloatingTypes = {DType::f32, DType::f16, DType::bf16};
inline constexpr std::array kPrecisions = {ops::Precision::f32, ops::Precision::f16,
                                           ops::Precision::int8};

/// How the one input and the output of an operator are held.
struct Formats {
  Format x = {};
  Format out = {};
  bool in_place = false;  ///< Then `out` is not used.

  /// `x` itself, or a new output of its shape.
  const Operand& output_for(Trial& trial, const Operand& input) const {
    return in_place ? input : trial.output(input.shape, out);
  }
};

/// Every pair of floating types, each type in place, and some with gaps, all with contiguous rows.
std::vector<Formats> row_formats();

/// The head size of a case that names none. The others get fewer cases.
inline constexpr int64_t kUsualHead = 64;
std::vector<int64_t> other_head_sizes();
/// For the end of a case's name.
std::string head_suffix(int64_t size);

std::string to_string(const Formats& formats);
std::string_view name_of(ops::Precision precision);

}  // namespace melisma::check
