// layer_norm, standardize_columns, softmax and median_filter.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "check/cases.h"

namespace melisma::check {
namespace {

/// Inputs are drawn around `mean`.
struct RowCase {
  Shape shape;
  Formats formats = {};
  double mean = 0;
  double spread = 3;

  Array draw(Random& random) const { return random.uniform(shape, mean - spread, mean + spread); }
};

using RowCheck = void (*)(Trial&, const RowCase&);

void add_rows(Table& table, std::string_view op, RowCheck check, const RowCase& rows) {
  table.add(op,
            fmt::format("{} within {} of {}, {}", to_string(rows.shape), rows.spread, rows.mean,
                        to_string(rows.formats)),
            rows.shape.count() * 20, [=](Trial& trial) { check(trial, rows); });
}

/// Each row less its mean, over sqrt(variance + epsilon). The bound is what the rounding of the
/// mean costs, which is far less than a variance taken as a difference of squares would lose.
Expected standardized_rows(const Array& x, double epsilon) {
  Expected expected;
  for (int64_t r = 0; r < x.rows(); ++r) {
    const Row row = x.row(r);
    const auto count = static_cast<double>(row.size());
    double mean = 0;
    for (const double value : row) mean += value;
    mean /= count;
    double variance = 0;
    for (const double value : row) variance += (value - mean) * (value - mean) / count;
    const double scale = variance + epsilon > 0 ? 1 / std::sqrt(variance + epsilon) : 0;
    const double slack = sum_roundoff(x.width()) * largest_magnitude(row) * scale;
    for (const double value : row) {
      const double score = (value - mean) * scale;
      expected.push_back({score, slack * (1 + std::abs(score))});
    }
  }
  return expected;
}

void check_layer_norm(Trial& trial, const RowCase& rows) {
  const Operand& x = trial.input(rows.draw(trial.random), rows.formats.x);
  const Operand& gain = trial.input(trial.random.uniform({x.width()}, -2, 2));
  const Operand& bias = trial.input(trial.random.bell({x.width()}));
  const Operand& out = rows.formats.output_for(trial, x);
  const float epsilon = x.width() % 2 == 0 ? 1e-5F : 0.25F;
  Expected expected = standardized_rows(x, epsilon);
  for (size_t i = 0; i < expected.size(); ++i) {
    const double factor = gain.values[i % x.width()];
    const double shift = bias.values[i % x.width()];
    expected[i] = {expected[i].value * factor + shift,
                   expected[i].bound * std::abs(factor) + 2 * kRoundoff * std::abs(shift)};
  }
  trial.expect(out, std::move(expected));
  trial.run([&] { ops::layer_norm(x.tensor, gain.tensor, bias.tensor, out.tensor, epsilon); });
}

/// Every fifth column is constant, at a value whose sums are inexact.
void check_standardize(Trial& trial, const RowCase& rows) {
  Array values = rows.draw(trial.random);
  for (int64_t r = 0; r < values.rows(); ++r) {
    for (int64_t column = 3; column < values.width(); column += 5) values.row(r)[column] = 0.1;
  }
  const Operand& x = trial.input(std::move(values), rows.formats.x);
  const Operand& out = rows.formats.output_for(trial, x);
  trial.expect(out, transpose(standardized_rows(transpose(x), 0), x.shape[-1], x.shape[-2]));
  trial.run([&] { ops::standardize_columns(x.tensor, out.tensor); });
}

/// With the options, on columns whose deviation is near enough to epsilon for it to count.
void check_standardize_sample(Trial& trial, const RowCase& rows) {
  constexpr float kEpsilon = 0.25F;
  const Operand& x = trial.input(rows.draw(trial.random));
  const Operand& out = trial.output(x.shape);
  const Array columns = transpose(x);
  const auto count = static_cast<double>(columns.width());
  Expected expected = standardized_rows(columns, 0);
  for (int64_t r = 0; r < columns.rows() && count > 1; ++r) {
    const Row column = columns.row(r);
    const double mean = std::reduce(column.begin(), column.end()) / count;
    const double squares = dot(column, column) - count * mean * mean;
    for (int64_t i = 0; i < columns.width(); ++i) {
      expected[r * columns.width() + i].value =
          (column[i] - mean) / (std::sqrt(squares / (count - 1)) + kEpsilon);
    }
  }
  trial.expect(out, transpose(expected, x.shape[-1], x.shape[-2]));
  trial.run([&] { ops::standardize_columns(x.tensor, out.tensor, {true, kEpsilon}); });
}

/// The second row is masked, with minus infinity, but for its last few elements.
void check_softmax(Trial& trial, const RowCase& rows) {
  Array values = rows.draw(trial.random);
  if (values.rows() > 1) std::fill_n(values.row(1).begin(), values.width() * 7 / 8, -kInfinity);
  const Operand& x = trial.input(std::move(values), rows.formats.x);
  const Operand& out = rows.formats.output_for(trial, x);
  Expected expected;
  for (int64_t r = 0; r < x.rows(); ++r) {
    const double largest = std::ranges::max(x.row(r));
    double sum = 0;
    for (const double value : x.row(r)) sum += std::exp(value - largest);
    for (const double value : x.row(r)) {
      const double share = std::exp(value - largest) / sum;
      // An error in the exponent is a relative error in the result.
      const double relative = 2 * sum_roundoff(x.width()) + 4 * kRoundoff * (largest - value);
      expected.push_back({share, std::isinf(value) ? 0 : share * relative + kUnderflow});
    }
  }
  trial.expect(out, std::move(expected));
  trial.run([&] { ops::softmax(x.tensor, out.tensor); });
}

void add_normalisers(Table& table, std::string_view op, RowCheck check) {
  for (const int64_t width :
       {1, 2, 7, 8, 9, 15, 16, 17, 31, 33, 255, 256, 257, 384, 1280, 2048, 5001}) {
    add_rows(table, op, check, {{3, width}});
  }
  for (const Shape& shape : {Shape{0, 8}, {1, 1}, {2, 3, 4, 5}, {301, 130}, {1500, 384}}) {
    add_rows(table, op, check, {shape});
  }
  add_rows(table, op, check, {.shape = {5, 384}, .mean = 1000});
  add_rows(table, op, check, {.shape = {5, 100}, .mean = -1000});
  add_rows(table, op, check, {.shape = {5, 100}, .spread = 150});
  add_rows(table, op, check, {.shape = {5, 100}, .spread = 1e-6});
  add_rows(table, op, check, {.shape = {5, 100}, .mean = 0.3, .spread = 0});
  for (const Formats& formats : row_formats()) {
    const bool all_f32 = formats.x.dtype == f32 && formats.out.dtype == f32;
    if (all_f32 || check != check_standardize) add_rows(table, op, check, {{2, 3, 70}, formats});
  }
}

Expected medians(const Array& x, int width) {
  if (x.width() <= width / 2) return exactly(x.values);
  Expected expected;
  std::vector<double> window(width);
  for (int64_t r = 0; r < x.rows(); ++r) {
    for (int64_t i = 0; i < x.width(); ++i) {
      for (int tap = 0; tap < width; ++tap) {
        window[tap] = x.row(r)[mirrored(i + tap - width / 2, x.width())];
      }
      std::ranges::nth_element(window, window.begin() + width / 2);
      expected.push_back({window[width / 2]});
    }
  }
  return expected;
}

void check_median(Trial& trial, Array values, int width, const Formats& formats = {}) {
  const Operand& x = trial.input(std::move(values), formats.x);
  const Operand& out = trial.output(x.shape, formats.out);
  trial.expect(out, medians(x, width));
  trial.run([&] { ops::median_filter(x.tensor, width, out.tensor); });
}

void add_median(Table& table, const Shape& shape, int width, const Formats& formats = {}) {
  table.add("median_filter",
            fmt::format("{} width {}, {}", to_string(shape), width, to_string(formats)),
            shape.count() * width * std::max(width / 4, 4),
            [=](Trial& trial) { check_median(trial, trial.random.bell(shape), width, formats); });
}

/// A row for each window of zeros and ones: a network that is right for these is right for all.
Array binary_windows(int width) {
  Array x({int64_t{1} << width, width}, 0);
  for (int64_t r = 0; r < x.rows(); ++r) {
    for (int tap = 0; tap < width; ++tap) x.row(r)[tap] = static_cast<double>(r >> tap & 1);
  }
  return x;
}

}  // namespace

void add_cases(Table& table, Of<calls::LayerNorm>) {
  add_normalisers(table, "layer_norm", check_layer_norm);
}

void add_cases(Table& table, Of<calls::StandardizeColumns>) {
  add_normalisers(table, "standardize_columns", check_standardize);
  for (const int64_t rows : {1, 2, 45}) {
    add_rows(table, "standardize_columns", check_standardize_sample,
             {.shape = {rows, 19}, .spread = 0.5});
  }
}

void add_cases(Table& table, Of<calls::Softmax>) {
  add_normalisers(table, "softmax", check_softmax);
  add_rows(table, "softmax", check_softmax, {.shape = {2, 51865}, .spread = 15});
}

void add_cases(Table& table, Of<calls::MedianFilter>) {
  table.add("median_filter", "1 to 10 at width 7", 100, [](Trial& trial) {
    const Operand& x = trial.input({{10}, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10}});
    const Operand& out = trial.output({10});
    trial.expect(out, {{3}, {3}, {3}, {4}, {5}, {6}, {7}, {8}, {8}, {8}});
    trial.run([&] { ops::median_filter(x.tensor, 7, out.tensor); });
  });
  for (int width = 1; width <= 129; width += 2) add_median(table, {2, width + 21}, width);
  for (const int width : {3, 7, 13, 129}) {
    for (const int length : {0, width / 2, width / 2 + 1, width}) {
      add_median(table, {3, length}, width);
    }
    add_median(table, {4099}, width);
    table.add("median_filter", fmt::format("ties and infinities, width {}", width),
              100 * width * width, [=](Trial& trial) {
                Array x = trial.random.integers({2, 200}, -2, 3);
                for (double& value : x.values) value *= std::abs(value) == 2 ? kInfinity : 1;
                check_median(trial, std::move(x), width);
              });
  }
  for (int width = 3; width <= 13; width += 2) {
    table.add("median_filter", fmt::format("every binary window of width {}", width),
              (4 * width * width) << width,
              [=](Trial& trial) { check_median(trial, binary_windows(width), width); });
  }
  for (const DType dtype : kFloatingTypes) {
    add_median(table, {2, 2, 3, 33}, 5, {{dtype, padded}, {dtype, strided}});
    add_median(table, {3, 40}, 21, {{dtype, transposed}, {dtype, unaligned}});
  }
  add_median(table, {2, 2052}, 7);
  add_median(table, {0, 9}, 7);
  add_median(table, {6, 100, 1500}, 7);
}

}  // namespace melisma::check
