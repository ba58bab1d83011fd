// embedding, from a tensor and from packed weights, and scatter_rows.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "check/cases.h"
#include "check/product_reference.h"

namespace melisma::check {
namespace {

struct IndexCase {
  Shape table;
  int64_t ids;
  Formats formats = {};  ///< Of the rows that are read, and of those that are written.

  std::string name() const {
    return fmt::format("{} ids of {}, {}", ids, to_string(table), to_string(formats));
  }
  int64_t work() const { return table.count() * 5; }
};

/// Distinct ids in random order, the last row's among them. With five or more, three are out of
/// range.
const Operand& draw_ids(Trial& trial, const IndexCase& rows) {
  const int64_t limit = rows.table[0];
  std::vector<double> ids(limit);
  std::iota(ids.rbegin(), ids.rend(), 0);
  for (int64_t i = 1; i < rows.ids; ++i) std::swap(ids[i], ids[i + trial.random.below(limit - i)]);
  ids.resize(rows.ids);
  if (rows.ids >= 5) {
    ids[1] = -1;
    ids[2] = static_cast<double>(limit);
    ids[3] = std::numeric_limits<int32_t>::max();
  }
  return trial.input({{rows.ids}, ids}, {i32, rows.ids % 2 == 0 ? contiguous : strided});
}

bool in_range(double id, const Array& table) {
  return id >= 0 && id < static_cast<double>(table.rows());
}

void check_embedding(Trial& trial, const IndexCase& rows, std::optional<ops::Precision> packed) {
  const Operand& table = trial.input(trial.random.bell(rows.table), rows.formats.x);
  const Operand& ids = draw_ids(trial, rows);
  const Operand& out = trial.output({rows.ids, table.width()}, rows.formats.out);
  const Array steps = rounding_steps(table, packed.value_or(ops::Precision::f32));
  Expected expected;
  for (const double id : ids.values) {
    for (int64_t i = 0; i < table.width(); ++i) {
      const auto r = static_cast<int64_t>(id);
      expected.push_back(in_range(id, table) ? Bounded{table.row(r)[i], 0.6 * steps.row(r)[i]}
                                             : Bounded{kNan});
    }
  }
  trial.expect(out, std::move(expected));
  trial.run([&] {
    packed ? ops::embedding(ops::pack(table.tensor, *packed), ids.tensor, out.tensor)
           : ops::embedding(table.tensor, ids.tensor, out.tensor);
  });
}

void check_scatter(Trial& trial, const IndexCase& rows) {
  const Operand& x = trial.input(trial.random.bell({rows.ids, rows.table[1]}), rows.formats.x);
  const Operand& ids = draw_ids(trial, rows);
  const Operand& table = trial.input(trial.random.bell(rows.table), rows.formats.out);
  Array after(table.shape, table.values);
  for (int64_t r = 0; r < rows.ids; ++r) {
    if (!in_range(ids.values[r], table)) continue;
    std::ranges::copy(x.row(r), after.row(static_cast<int64_t>(ids.values[r])).begin());
  }
  trial.expect(table, exactly(after.values));
  trial.run([&] { ops::scatter_rows(x.tensor, ids.tensor, table.tensor); });
}

std::vector<IndexCase> index_cases() {
  std::vector<IndexCase> cases = {{{4, 8}, 0},   {{1, 1}, 1},    {{17, 15}, 17},   {{33, 64}, 6},
                                  {{9, 129}, 7}, {{70, 200}, 4}, {{448, 384}, 225}};
  for (const Formats& formats : row_formats()) {
    if (!formats.in_place) cases.push_back({{11, 37}, 8, formats});
  }
  return cases;
}

}  // namespace

void add_cases(Table& table, Of<calls::Embedding>) {
  for (const IndexCase& rows : index_cases()) {
    table.add("embedding", rows.name(), rows.work(),
              [=](Trial& trial) { check_embedding(trial, rows, {}); });
  }
}

void add_cases(Table& table, Of<calls::PackedEmbedding>) {
  for (const IndexCase& rows : index_cases()) {
    if (rows.formats.x.layout == padded) continue;
    for (const Precision precision : kPrecisions) {
      table.add("packed embedding", fmt::format("{} {}", name_of(precision), rows.name()),
                rows.work(), [=](Trial& trial) { check_embedding(trial, rows, precision); });
    }
  }
}

void add_cases(Table& table, Of<calls::ScatterRows>) {
  for (const IndexCase& rows : index_cases()) {
    table.add("scatter_rows", rows.name(), rows.work(),
              [=](Trial& trial) { check_scatter(trial, rows); });
  }
}

}  // namespace melisma::check
