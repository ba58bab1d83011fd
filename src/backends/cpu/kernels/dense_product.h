// Products of operands that were not packed beforehand. A task encodes a block of rows of the left
// operand, then packs the right one a strip at a time and multiplies it while it is in cache.
#pragma once

#include "backends/cpu/kernels/exact_tile.h"
#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/product.h"
#include "backends/cpu/view.h"

MELISMA_KERNELS_BEGIN

/// The tensor itself if it has this type and `is_usable` in its layout, or else a row-major copy.
inline Tensor as_type(Context& context, const Tensor& tensor, DType dtype, bool is_usable = true) {
  if (tensor.dtype() == dtype && is_usable) return tensor;
  Tensor copy = Tensor::empty(tensor.device(), tensor.shape(), dtype);
  run(context, calls::Copy{tensor, copy});
  return copy;
}

/// Calls compute with `out` on the same terms, or else with a row-major stand-in for it.
template <class Compute>
void compute_as_type(Context& context, const Tensor& out, DType dtype, bool is_usable,
                     const Compute& compute) {
  if (out.dtype() == dtype && is_usable) return compute(out);
  const Tensor stand_in = Tensor::empty(out.device(), out.shape(), dtype);
  compute(stand_in);
  run(context, calls::Copy{stand_in, out});
}

/// out [..., rows, columns] of Sum = left [..., rows, depth] or [rows, depth] of Value, times a
/// right operand that the caller supplies in panels. Both tensors have contiguous rows.
template <class Format, class Value, class Sum>
class DenseProduct {
 public:
  using Panel = typename Format::Panel;

  DenseProduct(const Tensor& left, const Tensor& out)
      : left_(left),
        out_(out),
        rows_(out.extent(-2)),
        columns_(out.extent(-1)),
        depth_(left.extent(-1)),
        groups_(divide_up(depth_, Format::kDepth)) {}

  /// pack(matrix, column, count, panel) fills every group of a panel, up to the depth, with `count`
  /// columns of the right operand. No sum depends on how the work is divided.
  template <class Pack>
  void compute(Context& context, const Pack& pack) const {
    const int64_t matrices = out_.shape.count() / (rows_ * columns_);
    const int64_t width = strip_width();
    const int64_t strips = divide_up(columns_, width);
    const int64_t wanted_tasks = divide_up(8 * context.threads(), matrices);
    const int64_t fewest_blocks = divide_up(wanted_tasks, strips);
    const int64_t most_rows = std::clamp(rows_ / fewest_blocks, kPassRows, kBlockRows);
    const int64_t block_rows =
        round_up(divide_up(rows_, divide_up(rows_, most_rows)), Format::kTileRows);
    const int64_t blocks = divide_up(rows_, block_rows);
    const int64_t parts = std::min(strips, divide_up(wanted_tasks, blocks));

    const size_t panel_bytes = width / kPanel * groups_ * sizeof(Panel);
    const Scratch scratch =
        context.scratch(sizeof(Held) + panel_bytes + RowTiles<Format>::bytes(block_rows, groups_));
    for (int thread = 0; thread < context.threads(); ++thread) scratch.of<Held>(thread)->rows = {};

    context.parallel_for(blocks * matrices * parts, [&](int64_t task, int thread) {
      const int64_t part = task % parts, matrix = task / parts % matrices;
      const int64_t row = task / parts / matrices * block_rows;
      const int64_t rows = std::min(block_rows, rows_ - row);
      std::byte* space = scratch.of(thread) + sizeof(Held);
      auto* panels = reinterpret_cast<Panel*>(space);
      const RowTiles<Format> tiles = {reinterpret_cast<typename Format::Row*>(space + panel_bytes),
                                      groups_};
      const Value* first_row = start_of<Value>(left_, matrix, row);
      if (std::exchange(scratch.of<Held>(thread)->rows, first_row) != first_row) {
        encode(first_row, rows, tiles);
      }
      for (int64_t strip = strips * part / parts; strip < strips * (part + 1) / parts; ++strip) {
        const int64_t column = strip * width, count = std::min(width, columns_ - column);
        for (int64_t i = 0; i < count; i += kPanel) {
          Panel* panel = panels + i / kPanel * groups_;
          // What pack leaves alone must be zero.
          const int64_t filled = count - i < kPanel ? 0 : depth_ / Format::kDepth;
          std::fill(panel + filled, panel + groups_, Panel{});
          pack(matrix, column + i, std::min<int64_t>(kPanel, count - i), panel);
        }
        multiply_strip(tiles, rows, panels, count, start_of<Sum>(out_, matrix, row) + column);
      }
    });
  }

 private:
  /// Packing a strip costs about as much as multiplying ten rows by it.
  static constexpr int64_t kBlockRows = 768;
  /// The rows that go through every panel of a strip before the next, and so stay in the L2 cache.
  static constexpr int64_t kPassRows = 48;

  /// A narrow strip stays in the L2 cache while a small left operand goes by. A large one comes
  /// from further away, so each of its rows is put through a wide strip instead.
  int64_t strip_width() const {
    return RowTiles<Format>::bytes(std::min(rows_, kBlockRows), groups_) > (1 << 20) ? 128 : 64;
  }

  /// Which block a thread has encoded.
  struct alignas(64) Held {
    const Value* rows;
  };

  template <class T>
  static T* start_of(const View& view, int64_t matrix, int64_t row) {
    return static_cast<T*>(view.start) + view.offset_of(matrix, view.shape, 2) +
           row * view.strides[-2];
  }

  void encode(const Value* values, int64_t rows, const RowTiles<Format>& tiles) const {
    const int64_t whole = depth_ / Format::kDepth;
    Value last[Format::kDepth] = {};
    for (int64_t row = 0; row < rows; ++row, values += left_.strides[-2]) {
      for (int64_t group = 0; group < whole; ++group) {
        Format::encode_row(values + group * Format::kDepth, tiles.at(row, group));
      }
      if (whole == groups_) continue;
      std::copy(values + whole * Format::kDepth, values + depth_, last);
      Format::encode_row(last, tiles.at(row, whole));
    }
  }

  void multiply_strip(const RowTiles<Format>& tiles, int64_t rows, const Panel* panels,
                      int64_t columns, Sum* out) const {
    const int64_t whole = columns / kPanel, stride = out_.strides[-2];
    for (int64_t row = 0; row < rows; row += kPassRows) {
      const RowTiles<Format> pass = {&tiles.at(row, 0), groups_};
      const int64_t count = std::min(kPassRows, rows - row);
      multiply(pass, count, panels, whole, out + row * stride, stride);
      if (columns % kPanel == 0) continue;
      Sum edge[kPassRows][kPanel];
      multiply(pass, count, panels + whole * groups_, 1, edge[0], kPanel);
      for (int64_t i = 0; i < count; ++i) {
        std::copy_n(edge[i], columns % kPanel, out + (row + i) * stride + whole * kPanel);
      }
    }
  }

  View left_;
  View out_;
  int64_t rows_;
  int64_t columns_;
  int64_t depth_;
  int64_t groups_;
};

using FloatProduct = DenseProduct<FloatFormat<float>, float, float>;
using ExactProduct = DenseProduct<ExactFormat, int8_t, int32_t>;

MELISMA_KERNELS_END
