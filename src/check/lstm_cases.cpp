#include <cmath>

#include "check/cases.h"

namespace melisma::check {
namespace {

struct LstmCase {
  int64_t steps;
  int64_t hidden;
  Layout layout = Layout::contiguous;
  double spread = 2;  ///< Of the gates' inputs.
};

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

/// Advances h and c, the two rows of `state`, by one step.
void advance(Row inputs, const Array& recurrent, Array& state) {
  const int64_t hidden = state.width();
  std::vector<double> sums(inputs.begin(), inputs.end());
  for (int64_t row = 0; row < 4 * hidden; ++row) sums[row] += dot(recurrent.row(row), state.row(0));
  for (int64_t i = 0; i < hidden; ++i) {
    double& cell = state.row(1)[i];
    cell = sigmoid(sums[hidden + i]) * cell + sigmoid(sums[i]) * std::tanh(sums[2 * hidden + i]);
    state.row(0)[i] = sigmoid(sums[3 * hidden + i]) * std::tanh(cell);
  }
}

/// A step adds under 1e-6 of error. The recurrent weights here are too small to amplify it, and the
/// forget gates let about five steps' worth gather.
void append_expected(Row values, Expected& expected) {
  for (const double value : values) expected.push_back({value, 5e-6 * (1 + std::abs(value))});
}

void check_lstm(Trial& trial, const LstmCase& lstm) {
  const int64_t hidden = lstm.hidden;
  const Operand& gates = trial.input(trial.random.bell({lstm.steps, 4 * hidden}, lstm.spread),
                                     {.layout = lstm.layout});
  const Operand& recurrent =
      trial.input(trial.random.bell({4 * hidden, hidden}, 0.5 / std::sqrt(hidden)));
  const Operand& state = trial.input(trial.random.uniform({2, hidden}, -1, 1));
  const Operand& out = trial.output({lstm.steps, hidden}, {.layout = lstm.layout});

  Array advanced(state.shape, state.values);
  Expected outputs;
  for (int64_t step = 0; step < lstm.steps; ++step) {
    advance(gates.row(step), recurrent, advanced);
    append_expected(advanced.row(0), outputs);
  }
  Expected last_state;
  append_expected(advanced.values, last_state);
  trial.expect(out, std::move(outputs));
  trial.expect(state, std::move(last_state));
  trial.run([&] { ops::lstm(gates.tensor, recurrent.tensor, state.tensor, out.tensor); });
}

void add_lstm(Table& table, const LstmCase& lstm) {
  table.add("lstm",
            fmt::format("{} steps of {}, spread {}, {}", lstm.steps, lstm.hidden, lstm.spread,
                        to_string(Format{.layout = lstm.layout})),
            4 * lstm.steps * lstm.hidden * lstm.hidden,
            [=](Trial& trial) { check_lstm(trial, lstm); });
}

}  // namespace

void add_cases(Table& table, Of<calls::Lstm>) {
  for (const int64_t hidden : {1, 3, 7, 8, 9, 15, 16, 17, 33, 257}) add_lstm(table, {3, hidden});
  for (const int64_t steps : {0, 1, 96}) add_lstm(table, {steps, 128});
  add_lstm(table, {4, 19, Layout::padded});
  add_lstm(table, {4, 19, Layout::unaligned});
  add_lstm(table, {.steps = 4, .hidden = 32, .spread = 200});
}

}  // namespace melisma::check
