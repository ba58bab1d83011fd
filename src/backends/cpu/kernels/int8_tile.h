// The operands of an 8-bit product: the interface of float_tile.h, with a scale for every group of
// every row and column, so that an outlier coarsens its own group alone.
#pragma once

#include "backends/cpu/kernels/float_tile.h"
#include "backends/cpu/kernels/int8_dot.h"

MELISMA_KERNELS_BEGIN

/// With narrow sums, the Euclidean length allowed to the 32 values of a group that share a sum.
/// Rounding adds at most sqrt(32) / 2, which keeps it under 181, and by Cauchy and Schwarz the sum
/// is then under 181 * 181 < 2^15. A Gaussian group keeps a deviation of 30 steps rather than 49;
/// one with an outlier loses nothing.
inline constexpr float kMaxLength = 178;

/// A group of smaller values counts as zeros. Their squares would underflow.
inline constexpr float kMinStep = 1e-18F;

template <int Depth>
struct Int8Format {
  static_assert(Depth == 64 || !kNarrowSums);
  static constexpr int kDepth = Depth;
#if defined(__x86_64__) && MELISMA_VECTOR_BYTES == 16
  static constexpr int kTileRows = 4;  // Its dot needs more registers.
#else
  static constexpr int kTileRows = 6;
#endif

  struct Row {
    int32_t quads[kDepth / 4];
    float step;
    int32_t start;  ///< What the sums start from.
  };

  struct Panel {
    int32_t quads[kDepth / 4][kPanel];
    float steps[kPanel];
  };

  static MELISMA_INLINE void encode_row(const float* x, Row& row) {
    Words sums = {};
    row.step = quantize<true>(x, row.quads, sums);
    sums = sum_across<4>(-sums * kColumnOffset);
    const uint32_t low = sums[0] + sums[1];
    const uint32_t high = sums[2] + sums[3];
    row.start = static_cast<int32_t>(kNarrowSums ? (low & 0xFFFFU) | (high << 16U) : low + high);
  }

  static MELISMA_INLINE void encode_column(const float* x, Panel& panel, int column) {
    int32_t quads[kDepth / 4];
    Words unused = {};
    panel.steps[column] = quantize<false>(x, quads, unused);
    MELISMA_UNROLL
    for (int k = 0; k < kDepth / 4; ++k) panel.quads[k][column] = quads[k];
  }

  static MELISMA_INLINE void decode_column(const Panel& panel, int column, float* x) {
    for (int k = 0; k < kDepth; ++k) {
      const auto byte = static_cast<uint32_t>(panel.quads[k / 4][column]) >> (k % 4 * 8U);
      x[k] = static_cast<int8_t>(byte ^ kColumnOffset) * panel.steps[column];
    }
  }

  template <int Rows, int Spacing>
  static MELISMA_INLINE void tile(const Row* rows, const Panel* panel, int64_t groups, float* sums,
                                  int64_t stride, bool accumulate,
                                  Prefetcher<Spacing>& prefetcher) {
    if constexpr (kLanes < 16) {
      for (int64_t group = 0; group < groups; ++group, rows += kTileRows, ++panel) {
        Ints totals[Rows][kPanelVectors];
        add_group(rows, *panel, totals, prefetcher);
        if (accumulate || group > 0) {
          scale<true>(rows, *panel, totals, sums, stride);
        } else {
          scale<false>(rows, *panel, totals, sums, stride);
        }
      }
    } else if constexpr (Rows > kTileRows / 2) {
      // Half a tile leaves registers for its float sums, and its scaling overlaps the next dots.
      constexpr int kFirst = (Rows + 1) / 2;
      Prefetcher<2 * Spacing> halved{prefetcher.next, prefetcher.pace};
      tile<kFirst>(rows, panel, groups, sums, stride, accumulate, halved);
      tile<Rows - kFirst>(rows + kFirst, panel, groups, sums + kFirst * stride, stride, accumulate,
                          halved);
      prefetcher.next = halved.next;
    } else {
      Floats kept[Rows][kPanelVectors];
      for_each_vector<Rows>([&](int r, int v) {
        kept[r][v] = accumulate ? load(sums + r * stride + v * kLanes) : Floats{};
      });
      for (int64_t group = 0; group < groups; ++group, rows += kTileRows, ++panel) {
        Ints totals[Rows][kPanelVectors];
        add_group(rows, *panel, totals, prefetcher);
        for_each_vector<Rows>([&](int r, int v) {
          kept[r][v] = fma(by_column(totals[r][v], *panel, v), splat(rows[r].step), kept[r][v]);
        });
      }
      for_each_vector<Rows>(
          [&](int r, int v) { store(kept[r][v], sums + r * stride + v * kLanes); });
    }
  }

 private:
  static constexpr int kVectors = kDepth / kLanes;

  /// Writes the bytes and returns their step, which is NaN unless every value is finite.
  template <bool IsRow>
  static MELISMA_INLINE float quantize(const float* x, int32_t* quads, Words& sums) {
    Floats peak = {};
    Floats squares = {};
    MELISMA_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const Floats values = load(x + v * kLanes);
      Floats size = abs(values);
      // Two neighbours of a row that sum to at most 128 cannot saturate: 255 * 128 < 2^15.
      if (kNarrowSums && IsRow) size = max(size, abs(values + exchange<1>(values)));
      peak = max(peak, size);
      squares = fma(values, values, squares);
    }
    squares = sum_across<4>(squares + exchange<1>(squares));
    Floats step = max(peak * (1.0F / 127), splat(kMinStep));
    if (kNarrowSums) step = max(step, sqrt(squares) * (1 / kMaxLength));
    step = max_across(step);

    const Floats inverse = 1 / step;
    MELISMA_UNROLL
    for (int v = 0; v < kVectors; v += 4) {
      const auto level = [&](int i) { return round_to_ints(load(x + (v + i) * kLanes) * inverse); };
      const Ints levels[] = {level(0), level(1), level(2), level(3)};
      sums += Words(levels[0]) + Words(levels[1]) + Words(levels[2]) + Words(levels[3]);
      const auto bytes = Words(to_bytes(levels[0], levels[1], levels[2], levels[3]));
      store_as(IsRow ? bytes : bytes ^ (kColumnOffset * 0x01010101U), quads + v / 4 * kLanes);
    }
    return step[0] + (squares[0] + squares[2]) * 0;
  }

  template <int Rows>
  static MELISMA_INLINE void add_quad(const Row* rows, const Panel& panel, int k,
                                      Ints (&totals)[Rows][kPanelVectors]) {
    Ints columns[kPanelVectors];
    MELISMA_UNROLL
    for (int v = 0; v < kPanelVectors; ++v) columns[v] = load_as<Ints>(panel.quads[k] + v * kLanes);
    MELISMA_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const Ints row = splat_int(rows[r].quads[k]);
      MELISMA_UNROLL
      for (int v = 0; v < kPanelVectors; ++v) totals[r][v] = dot(totals[r][v], columns[v], row);
    }
  }

  template <int Rows, class Body>
  static MELISMA_INLINE void for_each_vector(const Body& body) {
    MELISMA_UNROLL
    for (int r = 0; r < Rows; ++r) {
      MELISMA_UNROLL
      for (int v = 0; v < kPanelVectors; ++v) body(r, v);
    }
  }

  template <int Rows, int Spacing>
  static MELISMA_INLINE void add_group(const Row* rows, const Panel& panel,
                                       Ints (&totals)[Rows][kPanelVectors],
                                       Prefetcher<Spacing>& prefetcher) {
    for_each_vector<Rows>([&](int r, int v) { totals[r][v] = splat_int(rows[r].start); });
    MELISMA_UNROLL
    for (int k = 0; k < kDepth / 4; ++k) {
      if (k % 4 == 0) prefetcher.template step<4 * sizeof panel.quads[0]>();
      add_quad(rows, panel, k, totals);
    }
    prefetcher.template step<sizeof panel.steps>();
  }

  static MELISMA_INLINE Floats by_column(Ints total, const Panel& panel, int v) {
    return to_floats(finish(total)) * load(panel.steps + v * kLanes);
  }

  template <bool Accumulate, int Rows>
  static MELISMA_INLINE void scale(const Row* rows, const Panel& panel,
                                   const Ints (&totals)[Rows][kPanelVectors], float* sums,
                                   int64_t stride) {
    MELISMA_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const Floats row_step = splat(rows[r].step);
      MELISMA_UNROLL
      for (int v = 0; v < kPanelVectors; ++v) {
        float* to = sums + r * stride + v * kLanes;
        const Floats total = by_column(totals[r][v], panel, v);
        store(Accumulate ? fma(total, row_step, load(to)) : total * row_step, to);
      }
    }
  }
};

/// For weights. Where sums are wide, longer groups spend less time on their scales.
using Int8Weights = Int8Format<kNarrowSums ? 64 : 128>;
/// For attention, where a group is a block of keys, or as many channels of a head.
using Int8Heads = Int8Format<64>;

MELISMA_KERNELS_END
