// neighbour_dots and merge_rows.
#include <cmath>

#include "check/cases.h"

namespace melisma::check {
namespace {

struct NeighbourCase {
  Shape x;
  int64_t reach;  ///< The dots of a row, or the most rows in a run.
  Formats formats = {};

  std::string name() const {
    return fmt::format("{} by {}, {}", to_string(x), reach, to_string(formats));
  }
  int64_t work() const { return x.count() * reach; }
};

void check_dots(Trial& trial, const NeighbourCase& rows) {
  const Operand& x = trial.input(trial.random.bell(rows.x), rows.formats.x);
  const Operand& out = trial.output({rows.x[0], rows.reach}, rows.formats.out);
  Expected expected(out.shape.count());
  for (int64_t i = 0; i < x.rows(); ++i) {
    for (int64_t k = 0; k < rows.reach && i + k < x.rows(); ++k) {
      const Row a = x.row(i);
      const Row b = x.row(i + k);
      expected[i * rows.reach + k] = {dot(a, b),
                                      sum_roundoff(x.width()) * std::sqrt(dot(a, a) * dot(b, b))};
    }
  }
  trial.expect(out, std::move(expected));
  trial.run([&] { ops::neighbour_dots(x.tensor, out.tensor); });
}

/// Runs that cover the rows, some empty; and then one too long, two backwards and one too early.
std::vector<double> draw_starts(Trial& trial, const NeighbourCase& rows) {
  std::vector<double> starts = {0};
  for (int64_t row = 0; row < rows.x[0];) {
    row = std::min(rows.x[0], row + trial.random.below(rows.reach + 1));
    starts.push_back(static_cast<double>(row));
  }
  starts.insert(starts.end(), {starts.back() + 1, 0, -1, 0, 0});
  return starts;
}

void check_merge(Trial& trial, const NeighbourCase& rows) {
  const Layout layout = rows.reach % 2 == 0 ? contiguous : strided;
  const Operand& x = trial.input(trial.random.bell(rows.x), rows.formats.x);
  const Operand& weights = trial.input(trial.random.bell({rows.x[0]}), {f32, layout});
  const std::vector<double> edges = draw_starts(trial, rows);
  const Operand& starts = trial.input({{std::ssize(edges)}, edges}, {i32, layout});
  const Operand& out = trial.output({std::ssize(edges) - 1, rows.x[1]}, rows.formats.out);
  Expected expected;
  for (size_t run = 0; run + 1 < edges.size(); ++run) {
    const auto first = static_cast<int64_t>(edges[run]);
    const auto last = static_cast<int64_t>(edges[run + 1]);
    const bool is_valid = first >= 0 && first <= last && last <= rows.x[0];
    for (int64_t column = 0; column < x.width(); ++column) {
      Bounded sum = {is_valid ? 0 : kNan};
      for (int64_t row = first; is_valid && row < last; ++row) {
        const double term = weights.values[row] * x.row(row)[column];
        sum.value += term;
        sum.bound += sum_roundoff(last - first) * std::abs(term);
      }
      expected.push_back(sum);
    }
  }
  trial.expect(out, std::move(expected));
  trial.run([&] { ops::merge_rows(x.tensor, weights.tensor, starts.tensor, out.tensor); });
}

std::vector<NeighbourCase> neighbour_cases() {
  std::vector<NeighbourCase> cases = {{{0, 8}, 2},    {{3, 0}, 2},      {{1, 1}, 1},
                                      {{5, 15}, 9},   {{17, 64}, 1},    {{9, 300}, 3},
                                      {{70, 129}, 8}, {{300, 33}, 200}, {{750, 384}, 8}};
  for (const Formats& formats : row_formats()) {
    if (!formats.in_place) cases.push_back({{11, 37}, 4, formats});
  }
  return cases;
}

}  // namespace

void add_cases(Table& table, Of<calls::NeighbourDots>) {
  for (const NeighbourCase& rows : neighbour_cases()) {
    if (rows.formats.out.dtype != f32) continue;
    table.add("neighbour_dots", rows.name(), rows.work(),
              [=](Trial& trial) { check_dots(trial, rows); });
  }
}

void add_cases(Table& table, Of<calls::MergeRows>) {
  for (const NeighbourCase& rows : neighbour_cases()) {
    table.add("merge_rows", rows.name(), rows.work(),
              [=](Trial& trial) { check_merge(trial, rows); });
  }
}

}  // namespace melisma::check
