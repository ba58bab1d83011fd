// copy, fill, and rows copied by index.
#include <array>
#include <cmath>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/strided.h"

MELISMA_KERNELS_BEGIN
namespace {

constexpr int64_t kSquare = 64;  // The side of a square that is transposed within the first cache.

/// Calls body with a null pointer to an integer of the size of `dtype`.
template <class Body>
void with_bits(DType dtype, const Body& body) {
  if (dtype == DType::i8) return body(static_cast<uint8_t*>(nullptr));
  if (dtype == DType::f16 || dtype == DType::bf16) return body(static_cast<uint16_t*>(nullptr));
  return body(static_cast<uint32_t*>(nullptr));
}

void copy_bits(Context& context, const View& x, const View& out) {
  with_bits(x.dtype, [&]<class T>(T* /*type*/) {
    for_each_run(context, out.shape, kTaskElements,
                 [&](int64_t row, int64_t column, int64_t count, int /*thread*/) {
                   const int64_t from_step = x.strides[-1], to_step = out.strides[-1];
                   const T* from =
                       static_cast<T*>(x.start) + x.row_offset(row) + column * from_step;
                   T* to = static_cast<T*>(out.start) + out.row_offset(row) + column * to_step;
                   if (from_step == 1 && to_step == 1) {
                     std::memcpy(to, from, count * sizeof(T));
                   } else {
                     for (int64_t i = 0; i < count; ++i) to[i * to_step] = from[i * from_step];
                   }
                 });
  });
}

void convert_runs(Context& context, const View& x, const View& out) {
  for_each_run(context, out.shape, kRunElements,
               [&](int64_t row, int64_t column, int64_t count, int /*thread*/) {
                 alignas(64) float spare[kRunElements];
                 const Run to = Run::in_row(out, row, column);
                 to.write(Run::in_row(x, row, column).read(count, to.place(spare)), count);
               });
}

/// x is contiguous down the columns of the block at x_offset, and out along its rows.
void transpose_block(const View& x, int64_t x_offset, const View& out, int64_t out_offset,
                     int64_t rows, int64_t columns) {
  alignas(64) float widened[kSquare * kSquare];
  alignas(64) float turned[kSquare * kSquare];
  Matrix<const float> from = {widened, 1, kSquare};
  if (size_of(x.dtype) == sizeof(float)) {
    from = {static_cast<float*>(x.start) + x_offset, 1, x.strides[-1]};
  } else {
    for (int64_t column = 0; column < columns; ++column) {
      Run(x, x_offset + column * x.strides[-1], 1).copy_to(widened + column * kSquare, rows);
    }
  }
  if (size_of(out.dtype) == sizeof(float)) {
    return copy_matrix(from, {static_cast<float*>(out.start) + out_offset, out.strides[-2]}, rows,
                       columns);
  }
  copy_matrix(from, {turned, kSquare}, rows, columns);
  for (int64_t row = 0; row < rows; ++row) {
    Run(out, out_offset + row * out.strides[-2], 1).write(turned + row * kSquare, columns);
  }
}

void copy_transposed(Context& context, const View& x, const View& out) {
  const int64_t rows = out.shape[-2], columns = out.shape[-1];
  const int64_t down = divide_up(rows, kSquare), across = divide_up(columns, kSquare);
  const int64_t blocks = out.shape.count() / (rows * columns) * down * across;
  const int64_t grain = kTaskElements / (std::min(rows, kSquare) * std::min(columns, kSquare));
  context.parallel_ranges(blocks, grain, [&](int64_t begin, int64_t end, int /*thread*/) {
    for (int64_t block = begin; block < end; ++block) {
      const int64_t row = block / across % down * kSquare, column = block % across * kSquare;
      const auto offset = [&](const View& view) {
        return view.offset_of(block / (across * down), out.shape, 2) + row * view.strides[-2] +
               column * view.strides[-1];
      };
      transpose_block(x, offset(x), out, offset(out), std::min(kSquare, rows - row),
                      std::min(kSquare, columns - column));
    }
  });
}

/// Calls body(row of `rows`, row of the table or null, count, spare) on runs that cover `rows`.
template <class Body>
void for_each_indexed_run(Context& context, const Tensor& rows, const Tensor& ids,
                          const Tensor& table, const Body& body) {
  const View rows_view(rows), table_view(table);
  for_each_run(context, rows.shape(), kRunElements,
               [&](int64_t row, int64_t column, int64_t count, int /*thread*/) {
                 alignas(64) float spare[kRunElements];
                 const int64_t id = data<int32_t>(ids)[row * ids.stride(0)];
                 const bool is_known = id >= 0 && id < table.extent(0);
                 const Run entry = Run::in_row(table_view, is_known ? id : 0, column);
                 body(Run::in_row(rows_view, row, column), is_known ? &entry : nullptr, count,
                      spare);
               });
}

}  // namespace

void run(Context& context, const calls::Copy& call) {
  std::array views = {View(call.out), View(call.x)};
  merge_axes(views);
  auto& [out, x] = views;
  const int last = x.shape.rank() - 1;
  const int dense = static_cast<int>(std::ranges::find(x.strides, 1) - x.strides.begin());
  if (dense < last && out.strides[last] == 1 && x.dtype != DType::i8) {
    for (View& view : views) view.swap_axes(dense, last - 1);
    return copy_transposed(context, x, out);
  }
  x.dtype == out.dtype ? copy_bits(context, x, out) : convert_runs(context, x, out);
}

void run(Context& context, const calls::Fill& call) {
  View out(call.out);
  merge_axes({&out, 1});
  const auto fill_with = [&]<class T>(T value) {
    for_each_run(context, out.shape, kTaskElements,
                 [&](int64_t row, int64_t column, int64_t count, int /*thread*/) {
                   const int64_t step = out.strides[-1];
                   T* to = static_cast<T*>(out.start) + out.row_offset(row) + column * step;
                   for (int64_t i = 0; i < count; ++i) to[i * step] = value;
                 });
  };
  switch (out.dtype) {
    case DType::f32:
      return fill_with(call.value);
    case DType::f16:
      return fill_with(from_float<Half>(call.value).bits);
    case DType::bf16:
      return fill_with(from_float<BFloat>(call.value).bits);
    case DType::i32:
      return fill_with(static_cast<int32_t>(call.value));
    case DType::i8:
      return fill_with(static_cast<int8_t>(call.value));
  }
}

void run(Context& context, const calls::Embedding& call) {
  for_each_indexed_run(context, call.out, call.ids, call.table,
                       [](const Run& out, const Run* entry, int64_t count, float* spare) {
                         if (entry == nullptr) std::fill_n(spare, count, NAN);
                         out.write(entry ? entry->read(count, out.place(spare)) : spare, count);
                       });
}

void run(Context& context, const calls::ScatterRows& call) {
  for_each_indexed_run(context, call.x, call.ids, call.table,
                       [](const Run& x, const Run* entry, int64_t count, float* spare) {
                         if (entry != nullptr) entry->write(x.read(count, spare), count);
                       });
}

MELISMA_KERNELS_END
