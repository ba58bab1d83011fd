#include "backends/cpu/kernels/amx_product.h"

#include <algorithm>

#if defined(MELISMA_ISA_AVX512_VNNI)
MELISMA_KERNELS_BEGIN

namespace {

constexpr int kAmxRows = AmxFormat::kTileRows;
constexpr int kAmxLine = AmxFormat::kLineBytes;
/// The groups of a panel that every tile of rows works through before the next; they stay in L1.
constexpr int64_t kAmxChunk = 2;

/// Registers 0 to 3 hold the sums of a panel's quarters, 4 and 5 a group of rows, and 6 and 7 that
/// group of a quarter.
struct alignas(64) TileShapes {
  uint8_t palette = 1;
  uint8_t reserved[15] = {};
  uint16_t bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
  uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
};
constexpr TileShapes kTileShapes;

using QuarterSums = int32_t[kAmxRows][kLanes];

/// One group of a tile of rows times that of a panel.
struct TileProduct {
  const AmxFormat::Row* left;
  const AmxFormat::Panel* panel;
  int64_t rows;
  float* sums;
  bool accumulates;
};

template <bool kAccumulates>
MELISMA_INLINE void scale_line(const TileProduct& product, const QuarterSums& totals, int line,
                               Floats column_steps, float* to) {
  const Floats total =
      to_floats(load_as<Ints>(totals[line]) + product.left->starts[line]) * column_steps;
  const Floats row_step = splat(product.left->steps[line]);
  store(kAccumulates ? fma(total, row_step, load(to)) : total * row_step, to);
}

template <bool kAccumulates>
MELISMA_INLINE void scale_lines(const TileProduct& product, const QuarterSums& totals, int column) {
  const Floats steps = load(product.panel->steps + column);
  float* to = product.sums + column;
  if (product.rows == kAmxRows) {
    MELISMA_UNROLL
    for (int line = 0; line < kAmxRows; ++line)
      scale_line<kAccumulates>(product, totals, line, steps, to + line * kPanel);
  } else {
    for (int line = 0; line < product.rows; ++line)
      scale_line<kAccumulates>(product, totals, line, steps, to + line * kPanel);
  }
}

MELISMA_INLINE void scale_quarter(const TileProduct& product, const QuarterSums* totals,
                                  int quarter) {
  product.accumulates ? scale_lines<true>(product, totals[quarter], quarter * kLanes)
                      : scale_lines<false>(product, totals[quarter], quarter * kLanes);
}

/// Into the L1 cache if kLocality is 3, and the L2 if it is 2.
template <int kLocality>
MELISMA_INLINE void fetch_lines(uintptr_t& next, int64_t count) {
  for (int64_t i = 0; i < count; ++i, next += 64) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it may run past the weights, as no pointer may.
    __builtin_prefetch(reinterpret_cast<const void*>(next), 0, kLocality);
  }
}

}  // namespace

// A register is named by a literal. Each quarter's sums are stored two quarters after they were
// begun, and scaled two after that, so that neither unit waits for the other.
#define MELISMA_AMX_QUARTER(quarter, finished)                                     \
  _tile_zero(quarter);                                                             \
  _tile_loadd(6, &panel->quads[0][(quarter)*kLanes], sizeof panel->quads[0]);      \
  _tile_dpbsud(quarter, 4, 6);                                                     \
  _tile_loadd(7, &panel->quads[kLanes][(quarter)*kLanes], sizeof panel->quads[0]); \
  _tile_dpbsud(quarter, 5, 7);                                                     \
  _tile_stored(finished, totals[finished], kAmxLine);                              \
  fetch_lines<3>(next_rows, divide_up(sizeof *row, 4 * 64));                       \
  fetch_lines<2>(next, lines_ahead);                                               \
  scale_quarter(last, totals, quarter)

void multiply(const RowTiles<AmxFormat>& left, int64_t rows, const AmxFormat::Panel* panels,
              float* sums) {
  _tile_loadconfig(&kTileShapes);
  const int64_t tiles = divide_up(rows, kAmxRows);
  // Every quarter of the products with one chunk fetches its share of the next.
  const int64_t lines_ahead = divide_up(sizeof(AmxFormat::Panel) / 64, 4 * tiles);
  alignas(64) QuarterSums totals[4];
  TileProduct last = {left.start, panels, 0, sums, false};
  for (int64_t first = 0; first < left.groups; first += kAmxChunk) {
    const int64_t end = std::min(first + kAmxChunk, left.groups);
    auto next = reinterpret_cast<uintptr_t>(panels + end);
    for (int64_t tile = 0; tile < tiles; ++tile) {
      for (int64_t group = first; group < end; ++group) {
        const AmxFormat::Row* row = left.start + tile * left.groups + group;
        const AmxFormat::Panel* panel = panels + group;
        _tile_loadd(4, row->bytes[0], kAmxLine);
        _tile_loadd(5, row->bytes[1], kAmxLine);
        const int64_t after_tile = tile + 1 < tiles ? (tile + 1) * left.groups + first : end;
        auto next_rows =
            reinterpret_cast<uintptr_t>(group + 1 < end ? row + 1 : left.start + after_tile);
        MELISMA_AMX_QUARTER(0, 2);
        MELISMA_AMX_QUARTER(1, 3);
        MELISMA_AMX_QUARTER(2, 0);
        MELISMA_AMX_QUARTER(3, 1);
        last = {row, panel, std::min<int64_t>(kAmxRows, rows - tile * kAmxRows),
                sums + tile * kAmxRows * kPanel, group > 0};
      }
    }
  }
  _tile_stored(2, totals[2], kAmxLine);
  _tile_stored(3, totals[3], kAmxLine);
  for (int quarter = 0; quarter < 4; ++quarter) scale_quarter(last, totals, quarter);
  _tile_release();
}

#undef MELISMA_AMX_QUARTER

void probe_amx(int64_t rounds) {
  _tile_loadconfig(&kTileShapes);
  for (int64_t round = 0; round < rounds; ++round) {
    _tile_dpbsud(0, 4, 6);
    _tile_dpbsud(1, 4, 7);
    _tile_dpbsud(2, 5, 6);
    _tile_dpbsud(3, 5, 7);
  }
  _tile_release();
}

MELISMA_KERNELS_END
#endif
