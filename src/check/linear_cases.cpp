// pack and linear.
#include <algorithm>
#include <cmath>

#include "check/cases.h"
#include "check/epilogue.h"
#include "core/backend.h"

namespace melisma::check {
namespace {

struct LinearCase {
  Precision precision;
  int64_t rows;
  int64_t inputs;
  int64_t outputs;
  EpilogueCase epilogue = {};
  Formats formats = {};
  DType weights = f32;
};

void check_linear(Trial& trial, const LinearCase& linear, Array x_values, Array weight_values,
                  Errors errors) {
  const Operand& x = trial.input(std::move(x_values), linear.formats.x);
  const Operand& weights = trial.input(std::move(weight_values), {linear.weights});
  const ProductOutput y =
      expect_product(trial, product(x, weights, linear.precision, errors),
                     {linear.rows, linear.outputs}, linear.formats.out, linear.epilogue);
  trial.run([&] {
    ops::linear(x.tensor, ops::pack(weights.tensor, linear.precision), y.out, y.epilogue);
  });
}

/// Rows, and runs of 128 within them, differ in size, so that a scale from the wrong group shows.
Array uneven(Random& random, const Shape& shape) {
  Array array = random.bell(shape);
  for (int64_t r = 0; r < array.rows(); ++r) {
    double scale = 0;
    for (int64_t i = 0; i < array.width(); ++i) {
      if (i % 128 == 0) scale = random.uniform(0.4, 1.6);
      array.row(r)[i] *= scale;
    }
  }
  return array;
}

void add_linear(Table& table, const LinearCase& linear) {
  table.add("linear",
            fmt::format("{} [{}, {}] by {} {} outputs, {}{}", name_of(linear.precision),
                        linear.rows, linear.inputs, linear.outputs, name_of(linear.weights),
                        to_string(linear.formats), to_string(linear.epilogue)),
            (linear.rows + 4) * linear.inputs * linear.outputs, [=](Trial& trial) {
              Array x = uneven(trial.random, {linear.rows, linear.inputs});
              check_linear(trial, linear, std::move(x),
                           uneven(trial.random, {linear.outputs, linear.inputs}),
                           Errors::independent);
            });
}

/// Rows whose products with each other, and above all with themselves, are as large as their norms
/// allow, within one 16-bit lane of a partial sum or across all of them.
Array contrived_rows(Random& random, int64_t width) {
  using Pattern = double (*)(int64_t i, double noise);
  const std::vector<Pattern> patterns = {
      [](int64_t, double) { return 1.0; },
      [](int64_t, double) { return -3.0; },
      [](int64_t, double) { return 0.0; },
      [](int64_t, double noise) { return noise; },
      [](int64_t, double noise) { return noise * 1e-12; },
      [](int64_t, double noise) { return std::abs(noise) * 1e4; },
      [](int64_t i, double) { return i % 2 == 0 ? 1.0 : -1.0; },
      [](int64_t i, double) { return i % 4 < 2 ? 1.0 : 0.0; },
      [](int64_t i, double) { return i % 32 < 2 ? -1.0 : 0.0; },
      [](int64_t i, double) { return i % 64 < 2 ? 1.0 : 0.0; },
      [](int64_t i, double) { return i % 128 < 3 ? -1.0 : 0.0; },
      [](int64_t i, double) { return i % 128 < 5 ? 1.0 : 0.0; },
      [](int64_t i, double noise) { return i == 5 ? -1e4 : noise; }};
  Array rows = random.bell({std::ssize(patterns), width});
  for (int64_t r = 0; r < rows.rows(); ++r) {
    for (int64_t i = 0; i < width; ++i) rows.row(r)[i] = patterns[r](i, rows.row(r)[i]);
  }
  return rows;
}

void add_contrived(Table& table, Precision precision, int64_t width) {
  table.add("linear",
            fmt::format("{} contrived rows of {} by themselves", name_of(precision), width),
            200 * width, [=](Trial& trial) {
              const Array rows = contrived_rows(trial.random, width);
              check_linear(trial, {precision, rows.rows(), width, rows.rows()}, rows, rows,
                           Errors::aligned);
            });
}

void add_special_rows(Table& table, Precision precision) {
  const LinearCase linear = {precision, 7, 150, 19};
  table.add("linear", fmt::format("{} NaN stays in its row", name_of(precision)), 30'000,
            [=](Trial& trial) {
              Array x = trial.random.bell({linear.rows, linear.inputs});
              x.row(1)[0] = x.row(3)[77] = x.row(6)[149] = kNan;
              check_linear(trial, linear, x, trial.random.bell({linear.outputs, linear.inputs}),
                           Errors::independent);
            });
  if (precision == Precision::f16) return;
  const double largest = precision == Precision::int8 ? 1e15 : 1e30;
  for (const double size : {1 / largest, largest}) {
    table.add("linear", fmt::format("{} rows near {:g}", name_of(precision), size), 30'000,
              [=](Trial& trial) {
                const Array x = trial.random.bell({linear.rows, linear.inputs}, size);
                check_linear(trial, linear, x, trial.random.bell({linear.outputs, linear.inputs}),
                             Errors::independent);
              });
  }
}

/// The rows of a batch against the same rows in batches of 1, 2, 3 and so on. The CPU promises
/// the same bits; any device must be within the bound both ways.
void check_batching(Trial& trial, const LinearCase& linear) {
  const Operand& x = trial.input(trial.random.bell({linear.rows, linear.inputs}));
  const Operand& weights = trial.input(trial.random.bell({linear.outputs, linear.inputs}));
  const Operand& together = trial.output({linear.rows, linear.outputs});
  const Operand& apart = trial.output(together.shape);
  const Expected expected = product(x, weights, linear.precision);
  trial.expect(together, expected);
  trial.expect(apart, expected);
  const auto issue = [&] {
    const ops::PackedWeights packed = ops::pack(weights.tensor, linear.precision);
    ops::linear(x.tensor, packed, together.tensor);
    for (int64_t begin = 0, count = 1; begin < linear.rows; begin += count++) {
      const int64_t end = std::min(linear.rows, begin + count);
      ops::linear(x.tensor.slice(0, begin, end), packed, apart.tensor.slice(0, begin, end));
    }
  };
  trial.run(issue, [&] {
    if (trial.device().backend().traits().is_host) apart.compare(exactly(together.result.values));
  });
}

/// Aligned rows of f16, as a GPU's tensor cores take them.
void add_aligned(Table& table, Precision precision) {
  const Formats halves = {{f16}, {f16}};
  for (const int64_t rows : {1, 5, 8, 9, 17, 32, 33}) {
    add_linear(table, {precision, rows, 32, 24, {true}, halves});
    add_linear(table, {precision, rows, 96, 19, {}, {{f16}, {f32}}});
  }
  for (const EpilogueCase& epilogue : epilogue_cases()) {
    for (const int64_t rows : {3, 35})
      add_linear(table, {precision, rows, 64, 16, epilogue, halves});
    add_linear(table, {precision, 35, 40, 16, epilogue, {{f16, padded}, {f32}}});
    add_linear(table, {precision, 35, 40, 16, epilogue, {{f32}, {f16, padded}}});
  }
  for (const int64_t inputs : {1280, 1312, 2592}) {
    add_linear(table, {precision, 19, inputs, 17, {}, halves});
  }
  for (const int64_t rows : {1, 20, 64, 1500}) {
    add_linear(table, {precision, rows, 1280, rows < 100 ? 3840 : 384, {true}, halves});
  }
}

void add_precision(Table& table, Precision precision) {
  for (const int64_t rows : {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 13, 17, 31, 33, 65, 97, 193}) {
    add_linear(table, {precision, rows, 70, 35});
  }
  for (const int64_t inputs : {1, 3, 4, 31, 63, 64, 65, 127, 128, 129, 257, 1025, 5120}) {
    add_linear(table, {precision, 7, inputs, 18});
  }
  for (const int64_t outputs :
       {1, 7, 8, 9, 15, 16, 17, 24, 31, 32, 33, 47, 49, 63, 65, 129, 1031}) {
    add_linear(table, {precision, 5, 66, outputs});
  }
  for (const EpilogueCase& epilogue : epilogue_cases()) {
    add_linear(table, {precision, 1, 130, 41, epilogue});
    add_linear(table, {precision, 9, 66, 41, epilogue, {{f16, padded}, {f16, padded}}});
    add_linear(table, {precision, 50, 1100, 70, epilogue});
  }
  const EpilogueCase block_end = {true, ops::Activation::none, EpilogueCase::Residual::in_place};
  for (const Formats& formats : row_formats()) {
    if (formats.in_place) continue;
    add_linear(table, {precision, 7, 67, 21, block_end, formats, formats.out.dtype});
  }
  add_linear(table, {precision, 9, 2100, 33, block_end, {{}, {bf16}}});
  add_linear(table, {precision, 1500, 384, 384, block_end});
  add_linear(table, {precision, 5, 384, 1536, {true, ops::Activation::gelu}});
  add_linear(table, {precision, 2, 64, 51865});
  add_special_rows(table, precision);
  add_aligned(table, precision);
  for (const LinearCase& linear : {LinearCase{precision, 10, 70, 19}, {precision, 120, 1100, 50}}) {
    table.add("linear",
              fmt::format("{} {} rows alike in any batch", name_of(precision), linear.rows),
              2 * linear.rows * linear.inputs * linear.outputs,
              [=](Trial& trial) { check_batching(trial, linear); });
  }
}

}  // namespace

/// Packed weights are seen only through their products.
void add_cases(Table& table, Of<calls::Pack>) {
  for (const Precision precision : kPrecisions) {
    for (const int64_t width : {64, 128, 200, 1536}) add_contrived(table, precision, width);
    table.add("linear", fmt::format("{} weights scaled as they are packed", name_of(precision)),
              20'000, [=](Trial& trial) {
                const Operand& x = trial.input(trial.random.bell({6, 150}));
                const Operand& weights = trial.input(trial.random.bell({19, 150}));
                const Operand& out = trial.output({6, 19});
                trial.expect(out, product(x, weights, precision));
                trial.run([&] {
                  const Tensor larger = Tensor::empty(trial.device(), weights.shape);
                  ops::multiply(weights.tensor,
                                Tensor::from(trial.device(), {1}, std::vector{-4.0F}), larger);
                  ops::linear(x.tensor, ops::pack(larger, precision, -0.25F), out.tensor);
                });
              });
  }
}

void add_cases(Table& table, Of<calls::Linear>) {
  for (const Precision precision : kPrecisions) add_precision(table, precision);
}

}  // namespace melisma::check
