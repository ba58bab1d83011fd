#include <cmath>

#include "check/cases.h"
#include "check/epilogue.h"

namespace melisma::check {
namespace {

struct LstmCase {
  int64_t steps;
  int64_t hidden;
  Layout layout = Layout::contiguous;
  double spread = 2;  ///< Of the gates' inputs.
};

/// Moves unit i's cell on by the sums of all the gates, and returns its h.
double advance_cell(Row sums, int64_t i, double& cell) {
  const auto gate = [&](int index) { return sums[index * std::ssize(sums) / 4 + i]; };
  cell = sigmoid_reference(gate(1)) * cell + sigmoid_reference(gate(0)) * std::tanh(gate(2));
  return sigmoid_reference(gate(3)) * std::tanh(cell);
}

/// Advances h and c, the two rows of `state`, by one step.
void advance(Row inputs, const Array& recurrent, Array& state) {
  const int64_t hidden = state.width();
  std::vector<double> sums(inputs.begin(), inputs.end());
  for (int64_t row = 0; row < 4 * hidden; ++row) sums[row] += dot(recurrent.row(row), state.row(0));
  for (int64_t i = 0; i < hidden; ++i) state.row(0)[i] = advance_cell(sums, i, state.row(1)[i]);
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

/// `steps` counts the rows here. If `masked`, every third is not active.
void check_lstm_step(Trial& trial, const LstmCase& lstm, DType dtype, bool masked) {
  const Shape shape = {lstm.steps, lstm.hidden};
  const Operand& gates = trial.input(trial.random.bell({lstm.steps, 4 * lstm.hidden}, lstm.spread),
                                     {f32, lstm.layout});
  Array flags({lstm.steps}, 1);
  for (int64_t row = 1; masked && row < lstm.steps; row += 3) flags.values[row] = 0;
  const Operand& active = trial.input(flags, {i32, strided});
  const Operand& c = trial.input(trial.random.uniform(shape, -1, 1), {f32, lstm.layout});
  const Operand& h = trial.input(trial.random.uniform(shape, -1, 1), {dtype, lstm.layout});

  Expected cells;
  Expected outputs;
  for (int64_t row = 0; row < lstm.steps; ++row) {
    for (int64_t i = 0; i < lstm.hidden; ++i) {
      double cell = c.row(row)[i];
      const bool moves = flags.values[row] != 0;
      outputs.push_back(moves ? Bounded{advance_cell(gates.row(row), i, cell), 1e-6}
                              : Bounded{h.row(row)[i]});
      cells.push_back({cell, moves ? 1e-6 : 0});
    }
  }
  trial.expect(c, std::move(cells));
  trial.expect(h, std::move(outputs));
  trial.run(
      [&] { ops::lstm_step(gates.tensor, masked ? active.tensor : Tensor(), c.tensor, h.tensor); });
}

void add_lstm_step(Table& table, const LstmCase& lstm, DType dtype = f32, bool masked = true) {
  table.add("lstm_step",
            fmt::format("{} rows of {}, spread {}, {}{}", lstm.steps, lstm.hidden, lstm.spread,
                        to_string(Format{dtype, lstm.layout}), masked ? ", masked" : ""),
            40 * lstm.steps * lstm.hidden,
            [=](Trial& trial) { check_lstm_step(trial, lstm, dtype, masked); });
}

}  // namespace

void add_cases(Table& table, Of<calls::LstmStep>) {
  for (const int64_t hidden : {1, 7, 16, 33, 257}) add_lstm_step(table, {3, hidden});
  for (const int64_t rows : {0, 1, 19}) add_lstm_step(table, {rows, 640}, f32, false);
  for (const DType dtype : kFloatingTypes) add_lstm_step(table, {4, 19, padded}, dtype);
  add_lstm_step(table, {.steps = 4, .hidden = 32, .spread = 200});
}

void add_cases(Table& table, Of<calls::Lstm>) {
  for (const int64_t hidden : {1, 3, 7, 8, 9, 15, 16, 17, 33, 257}) add_lstm(table, {3, hidden});
  for (const int64_t steps : {0, 1, 96}) add_lstm(table, {steps, 128});
  add_lstm(table, {4, 19, Layout::padded});
  add_lstm(table, {4, 19, Layout::unaligned});
  add_lstm(table, {.steps = 4, .hidden = 32, .spread = 200});
}

}  // namespace melisma::check
