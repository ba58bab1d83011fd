// The table of cases, and the families of operators that fill it.
#pragma once

#include <fmt/format.h>

#include <functional>
#include <string>
#include <vector>

#include "check/check.h"
#include "check/trial.h"
#include "melisma/decoding_ops.h"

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

void add_elementwise_cases(Table& table);
void add_axis_cases(Table& table);
void add_index_cases(Table& table);
void add_matmul_cases(Table& table);
void add_linear_cases(Table& table);
void add_convolution_cases(Table& table);
void add_audio_cases(Table& table);
void add_attention_cases(Table& table);
void add_decoder_attention_cases(Table& table);
void add_lstm_cases(Table& table);
void add_logit_cases(Table& table);
void add_search_cases(Table& table);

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

std::string to_string(const Formats& formats);
std::string_view name_of(ops::Precision precision);

}  // namespace melisma::check
