// The matrix product of operands that a format (float_tile.h, int8_tile.h) has encoded.
#pragma once

#include "backends/cpu/kernels/int8_tile.h"
#include "core/arithmetic.h"
#include "melisma/ops.h"

MELISMA_KERNELS_BEGIN

/// The left operand: groups of rows, stored tile by tile in the order in which they are read.
template <class Format>
struct RowTiles {
  using Row = typename Format::Row;

  Row* start;
  int64_t groups;

  static constexpr size_t bytes(int64_t rows, int64_t groups) {
    return round_up(round_up(rows, Format::kTileRows) * groups * sizeof(Row), 64);
  }

  Row& at(int64_t row, int64_t group) const {
    constexpr int kRows = Format::kTileRows;
    return start[(row / kRows * groups + group) * kRows + row % kRows];
  }

  /// x holds groups * kDepth values.
  void encode(int64_t row, const float* x) const {
    Row* first = &at(row, 0);
    for (int64_t group = 0; group < groups; ++group) {
      Format::encode_row(x + group * Format::kDepth, first[group * Format::kTileRows]);
    }
  }

  MELISMA_INLINE void encode_group(int64_t row, int64_t group, const float* x) const {
    Format::encode_row(x, at(row, group));
  }

  MELISMA_INLINE void copy_group(int64_t row, int64_t group, int64_t to_row,
                                 int64_t to_group) const {
    at(to_row, to_group) = at(row, group);
  }
};

/// Memory that will be written once a product is done, a piece for each of its rows.
struct Destination {
  const std::byte* start = nullptr;
  int64_t stride = 0;  ///< In bytes.
  int64_t lines = 0;   ///< Of the cache, in each piece.
};

/// sums [rows][panel_count * kPanel], with rows `stride` apart, = left times panels, which are
/// [panel_count][left.groups]. A row's sums do not depend on the other rows. `destination` is
/// fetched on the way.
template <class Format>
void multiply(const RowTiles<Format>& left, int64_t rows, const typename Format::Panel* panels,
              int64_t panel_count, float* sums, int64_t stride,
              const Destination& destination = {});

/// Calls body with a value of the format that holds this precision.
template <class Int8, class Body>
MELISMA_INLINE void with_format(ops::Precision precision, const Body& body) {
  if (precision == ops::Precision::int8) return body(Int8{});
  if (precision == ops::Precision::f16) return body(FloatFormat<Half>{});
  return body(FloatFormat<float>{});
}

MELISMA_KERNELS_END
