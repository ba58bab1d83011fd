// Operators along an axis, by index, between neighbouring rows and by recurrence.
#include "melisma/ops.h"
#include "ops/checker.h"

namespace melisma::ops {
namespace {

void check_rows_in_place(Checker& check, const Tensor& x, const Tensor& out) {
  check("x", x).floating().contiguous_rows();
  check("out", out).floating().shape(x.shape()).contiguous_rows().in_place_or_apart_from(x);
}

/// `rows` has one row of the table's width for each id.
void check_indexed(Checker& check, const Tensor& table, const Tensor& ids,
                   std::string_view rows_name, const Tensor& rows) {
  check("table", table).floating().shape({kAny, kAny}).contiguous_rows();
  check("ids", ids).type(DType::i32).shape({kAny});
  check(rows_name, rows).floating().shape({ids.extent(0), table.extent(1)}).contiguous_rows();
}

}  // namespace

void layer_norm(const Tensor& x, const Tensor& gain, const Tensor& bias, const Tensor& out,
                float epsilon) {
  Checker check("layer_norm");
  check_rows_in_place(check, x, out);
  const Shape width = {x.extent(-1)};
  check("gain", gain).type(DType::f32).shape(width).contiguous_rows();
  check("bias", bias).type(DType::f32).shape(width).contiguous_rows();
  check("out", out).apart_from(gain).apart_from(bias);
  check.that(epsilon >= 0, "epsilon to be 0 or more", epsilon);
  check.run(out, calls::LayerNorm{x, gain, bias, out, epsilon});
}

void softmax(const Tensor& x, const Tensor& out) {
  Checker check("softmax");
  check_rows_in_place(check, x, out);
  check.run(out, calls::Softmax{x, out});
}

void standardize_columns(const Tensor& x, const Tensor& out, const StandardizeOptions& options) {
  Checker check("standardize_columns");
  check("x", x).type(DType::f32).min_rank(2);
  check("out", out).type(DType::f32);
  check_rows_in_place(check, x, out);
  check.that(options.epsilon >= 0, "epsilon to be 0 or more", options.epsilon);
  check.run(out, calls::StandardizeColumns{x, out, options});
}

void median_filter(const Tensor& x, int width, const Tensor& out) {
  Checker check("median_filter");
  check("x", x).floating().min_rank(1);
  check("out", out).type(x.dtype()).shape(x.shape()).apart_from(x);
  check.that(width % 2 == 1 && width <= 129, "width to be odd, from 1 to 129", width);
  if (width == 1 || x.extent(-1) <= width / 2) return check.run(out, calls::Copy{x, out});
  check.run(out, calls::MedianFilter{x, width, out});
}

void embedding(const Tensor& table, const Tensor& ids, const Tensor& out) {
  Checker check("embedding");
  check_indexed(check, table, ids, "out", out);
  check("out", out).apart_from(table).apart_from(ids);
  check.run(out, calls::Embedding{table, ids, out});
}

void scatter_rows(const Tensor& x, const Tensor& ids, const Tensor& table) {
  Checker check("scatter_rows");
  check_indexed(check, table, ids, "x", x);
  check("table", table).apart_from(x).apart_from(ids);
  if (x.count() > 0) check.run(table, calls::ScatterRows{x, ids, table});
}

void neighbour_dots(const Tensor& x, const Tensor& out) {
  Checker check("neighbour_dots");
  check("x", x).floating().shape({kAny, kAny}).contiguous_rows();
  check("out", out).type(DType::f32).shape({x.extent(0), kAny}).contiguous_rows().apart_from(x);
  if (x.extent(1) == 0) return check.run(out, calls::Fill{0, out});
  check.run(out, calls::NeighbourDots{x, out});
}

void merge_rows(const Tensor& x, const Tensor& weights, const Tensor& starts, const Tensor& out) {
  Checker check("merge_rows");
  check("x", x).floating().shape({kAny, kAny}).contiguous_rows();
  check("weights", weights).type(DType::f32).shape({x.extent(0)});
  const auto runs = check("starts", starts);
  runs.type(DType::i32).shape({kAny});
  if (starts.count() == 0) runs.reject("not empty");
  check("out", out)
      .floating()
      .shape({starts.count() - 1, x.extent(1)})
      .contiguous_rows()
      .apart_from(x)
      .apart_from(weights)
      .apart_from(starts);
  check.run(out, calls::MergeRows{x, weights, starts, out});
}

void lstm(const Tensor& gates, const Tensor& recurrent, const Tensor& state, const Tensor& out) {
  Checker check("lstm");
  check("state", state).type(DType::f32).shape({2, kAny}).contiguous();
  const int64_t hidden = state.extent(1);
  check("gates", gates).type(DType::f32).shape({kAny, 4 * hidden}).contiguous_rows();
  check("recurrent", recurrent).type(DType::f32).shape({4 * hidden, hidden}).contiguous();
  check("state", state).apart_from(gates).apart_from(recurrent);
  check("out", out)
      .type(DType::f32)
      .shape({gates.extent(0), hidden})
      .contiguous_rows()
      .apart_from(gates)
      .apart_from(recurrent)
      .apart_from(state);
  check.run(out, calls::Lstm{gates, recurrent, state, out});
}

void lstm_step(const Tensor& gates, const Tensor& active, const Tensor& c, const Tensor& h) {
  Checker check("lstm_step");
  const auto cells = check("c", c);
  cells.type(DType::f32).shape({kAny, kAny}).contiguous_rows();
  check("gates", gates).type(DType::f32).shape({c.extent(0), 4 * c.extent(1)}).contiguous_rows();
  const auto result = check("h", h);
  result.floating().shape(c.shape()).contiguous_rows().apart_from(gates).apart_from(c);
  cells.apart_from(gates);
  if (active) check("active", active).type(DType::i32).shape({c.extent(0)});
  check.run(h, calls::LstmStep{gates, active, c, h});
}

}  // namespace melisma::ops
