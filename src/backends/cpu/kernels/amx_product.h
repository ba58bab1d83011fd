// The int8 product on Intel's matrix unit. It reads the panels of Int8Weights, and scales and adds
// the groups' exact sums in the same order, so its results are those of the vector kernel.
#pragma once

#include <cstring>

#include "backends/cpu/kernels/product.h"

#if defined(MELISMA_ISA_AVX512_VNNI)
MELISMA_KERNELS_BEGIN

struct AmxFormat {
  static constexpr int kDepth = Int8Weights::kDepth;
  static constexpr int kTileRows = 16;
  static constexpr int kLineBytes = 64;  ///< Of a row in a tile register.

  using Panel = Int8Weights::Panel;

  /// One group of a tile of rows.
  struct alignas(64) Row {
    int8_t bytes[kDepth / kLineBytes][kTileRows][kLineBytes];
    float steps[kTileRows];
    int32_t starts[kTileRows];
  };
};

template <>
struct RowTiles<AmxFormat> {
  using Row = AmxFormat::Row;

  Row* start;
  int64_t groups;

  static constexpr size_t bytes(int64_t rows, int64_t groups) {
    return divide_up(rows, AmxFormat::kTileRows) * groups * sizeof(Row);
  }

  void encode(int64_t row, const float* x) const {
    for (int64_t group = 0; group < groups; ++group)
      encode_group(row, group, x + group * AmxFormat::kDepth);
  }

  MELISMA_INLINE void encode_group(int64_t row, int64_t group, const float* x) const {
    Row& tile = start[row / AmxFormat::kTileRows * groups + group];
    const int64_t line = row % AmxFormat::kTileRows;
    Int8Weights::Row encoded;
    Int8Weights::encode_row(x, encoded);
    std::memcpy(tile.bytes[0][line], encoded.quads, AmxFormat::kLineBytes);
    std::memcpy(tile.bytes[1][line], encoded.quads + kLanes, AmxFormat::kLineBytes);
    tile.steps[line] = encoded.step;
    tile.starts[line] = encoded.start;
  }

  MELISMA_INLINE void copy_group(int64_t row, int64_t group, int64_t to_row,
                                 int64_t to_group) const {
    const Row& from = start[row / AmxFormat::kTileRows * groups + group];
    Row& to = start[to_row / AmxFormat::kTileRows * groups + to_group];
    const int64_t line = row % AmxFormat::kTileRows;
    const int64_t to_line = to_row % AmxFormat::kTileRows;
    for (const int half : {0, 1})
      std::memcpy(to.bytes[half][to_line], from.bytes[half][line], AmxFormat::kLineBytes);
    to.steps[to_line] = from.steps[line];
    to.starts[to_line] = from.starts[line];
  }
};

/// sums [rows][kPanel] = left times one panel, [left.groups]. Only for a context that uses_amx.
void multiply(const RowTiles<AmxFormat>& left, int64_t rows, const AmxFormat::Panel* panels,
              float* sums);

/// Multiplies as fast as the unit can, `rounds` times kAmxProbeProducts.
void probe_amx(int64_t rounds);
inline constexpr int64_t kAmxProbeProducts = int64_t{4} * 16 * 16 * 64;

MELISMA_KERNELS_END
#endif
