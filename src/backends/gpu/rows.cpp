#include "backends/gpu/operators.h"
#include "core/arithmetic.h"

namespace melisma::gpu {
namespace {

AxisParams axis_params(const Tensor& x, const Tensor& out, int kept) {
  const auto [space, views] = collapse({out, x}, kept);
  return {views[1], views[0], space};
}

IndexedRowsParams indexed_rows(const Rows& table, int64_t table_rows, const Tensor& ids,
                               const Tensor& rows) {
  return {table, rows_of(rows), rows_of(ids), narrow(table_rows), narrow(rows.extent(1))};
}

}  // namespace

void run(Queue& queue, const calls::LayerNorm& call) {
  const AxisParams rows = axis_params(call.x, call.out, 1);
  const int64_t width = call.x.extent(-1);
  const bool is_held = width <= kHeldWidth && width % kRun == 0 && has_quads(call.x) &&
                       has_quads(call.gain) && has_quads(call.bias) && has_quads(call.out);
  queue.launch(is_held ? kernel::layer_norm_quads : kernel::layer_norm, count_of(rows.space, 1),
               {call.x, call.gain, call.bias, call.out},
               {rows, rows_of(call.gain), rows_of(call.bias), call.epsilon});
}

void run(Queue& queue, const calls::Softmax& call) {
  const AxisParams rows = axis_params(call.x, call.out, 1);
  queue.launch(kernel::softmax, count_of(rows.space, 1), {call.x, call.out}, rows);
}

void run(Queue& queue, const calls::StandardizeColumns& call) {
  const AxisParams matrices = axis_params(call.x, call.out, 2);
  const int64_t groups = count_of(matrices.space, 2) * divide_up(call.x.extent(-1), kSliceWidth);
  const int64_t count = std::max<int64_t>(1, call.x.extent(-2) - (call.options.unbiased ? 1 : 0));
  queue.launch(kernel::standardize_columns, groups, {call.x, call.out},
               {matrices.x, matrices.out, matrices.space, 1 / static_cast<float>(count),
                call.options.epsilon});
}

void run(Queue& queue, const calls::MedianFilter& call) {
  const AxisParams rows = axis_params(call.x, call.out, 1);
  const int64_t segments = divide_up(call.x.extent(-1), kHeldWidth);
  queue.launch(kernel::median_filter, count_of(rows.space, 1) * segments, {call.x, call.out},
               {rows, call.width, divisor_of(segments), has_quads(call.out)});
}

void run(Queue& queue, const calls::Embedding& call) {
  queue.launch(kernel::embedding, call.ids.count(), {call.table, call.ids, call.out},
               indexed_rows(rows_of(call.table), call.table.extent(0), call.ids, call.out));
}

void run(Queue& queue, const calls::PackedEmbedding& call) {
  queue.launch(kernel::embedding, call.ids.count(), {call.table.storage, call.ids, call.out},
               indexed_rows(rows_of(call.table), call.table.outputs(), call.ids, call.out));
}

void run(Queue& queue, const calls::ScatterRows& call) {
  queue.launch(kernel::scatter_rows, call.ids.count(), {call.x, call.ids, call.table},
               indexed_rows(rows_of(call.table), call.table.extent(0), call.ids, call.x));
}

void run(Queue& queue, const calls::NeighbourDots& call) {
  const int rows = narrow(call.x.extent(0));
  const int reach = narrow(call.out.extent(1));
  queue.launch(kernel::neighbour_dots, rows * divide_up(reach, kSlices), {call.x, call.out},
               {rows_of(call.x), rows_of(call.out), rows, narrow(call.x.extent(1)), reach});
}

void run(Queue& queue, const calls::MergeRows& call) {
  const int width = narrow(call.x.extent(1));
  queue.launch(kernel::merge_rows, call.out.extent(0) * divide_up(width, kGroupSize),
               {call.x, call.weights, call.starts, call.out},
               {rows_of(call.x), rows_of(call.weights), rows_of(call.starts), rows_of(call.out),
                narrow(call.x.extent(0)), width});
}

/// Every unit needs all of the step before, and groups can wait for each other only between
/// launches.
void run(Queue& queue, const calls::Lstm& call) {
  const int hidden = narrow(call.out.extent(1));
  Tensor last_h = call.state.select(0, 0);
  for (int step = 0; step < narrow(call.out.extent(0)); ++step) {
    queue.launch(kernel::lstm_step, divide_up(hidden, kSlices),
                 {call.gates, call.recurrent, last_h, call.state, call.out},
                 {rows_of(call.gates), rows_of(call.recurrent), rows_of(call.out), last_h.offset(),
                  call.state.select(0, 1).offset(), step, hidden});
    last_h = call.out.select(0, step);
  }
  run(queue, calls::Copy{last_h, call.state.select(0, 0)});
}

void run(Queue& queue, const calls::LstmStep& call) {
  const int hidden = narrow(call.c.extent(1));
  queue.launch(kernel::lstm_cells, call.c.extent(0) * divide_up(hidden, kGroupSize),
               {call.gates, call.active, call.c, call.h},
               {rows_of(call.gates), call.active ? rows_of(call.active) : Rows{}, rows_of(call.c),
                rows_of(call.h), static_cast<bool>(call.active), hidden});
}

}  // namespace melisma::gpu
