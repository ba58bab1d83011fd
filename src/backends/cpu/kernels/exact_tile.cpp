#include "backends/cpu/kernels/exact_tile.h"

MELISMA_KERNELS_BEGIN
namespace {

constexpr int kPerWord = ExactFormat::kPerWord;
constexpr int kWords = ExactFormat::kDepth / kPerWord;
constexpr int kTileRows = ExactFormat::kTileRows;

/// Adds to each lane of `sums` the products of the values in its word.
MELISMA_INLINE Ints exact_dot(Ints sums, Ints columns, Ints row) {
  if constexpr (kPerWord == 4) return dot(sums, columns, row);
#if defined(MELISMA_ISA_AVX2)
  sums += Ints(_mm256_madd_epi16(__m256i(columns), __m256i(row)));
  asm("" : "+v"(sums));  // As in dot.
#elif defined(__x86_64__) && MELISMA_VECTOR_BYTES == 16
  sums += Ints(_mm_madd_epi16(__m128i(columns), __m128i(row)));
#elif defined(__aarch64__)
  sums = vpadalq_s16(sums, vmulq_s16(int16x8_t(columns), int16x8_t(row)));
#endif
  return sums;
}

/// Rows past `count` are computed from whatever the tile holds, and dropped.
void exact_tile(const ExactFormat::Row* rows, int64_t count, const ExactFormat::Panel* panel,
                int64_t groups, int32_t* sums, int64_t stride) {
  Ints totals[kTileRows][kPanelVectors] = {};
  Words starts[kTileRows] = {};
  for (int64_t group = 0; group < groups; ++group, rows += kTileRows, ++panel) {
#pragma GCC unroll 4
    for (int word = 0; word < kWords; ++word) {
      Ints columns[kPanelVectors];
      MELISMA_UNROLL
      for (int v = 0; v < kPanelVectors; ++v) {
        columns[v] = load_as<Ints>(panel->values[word][v * kLanes]);
      }
      MELISMA_UNROLL
      for (int r = 0; r < kTileRows; ++r) {
        const Ints row = splat_int(load_as<int32_t>(rows[r].values + word * kPerWord));
        MELISMA_UNROLL
        for (int v = 0; v < kPanelVectors; ++v)
          totals[r][v] = exact_dot(totals[r][v], columns[v], row);
      }
    }
    for (int r = 0; r < kTileRows && ExactFormat::kOffset != 0; ++r) {
      starts[r] += static_cast<uint32_t>(rows[r].start);
    }
  }
  MELISMA_UNROLL
  for (int r = 0; r < kTileRows; ++r) {
    MELISMA_UNROLL
    for (int v = 0; v < kPanelVectors; ++v) {
      if (r < count) store_as(Words(totals[r][v]) + starts[r], sums + r * stride + v * kLanes);
    }
  }
}

}  // namespace

void ExactFormat::encode_row(const int8_t* x, Row& row) {
  int32_t sum = 0;
  for (int k = 0; k < kDepth; ++k) sum += x[k];
  std::copy_n(x, kDepth, row.values);
  row.start = -sum * kOffset;
}

void ExactFormat::encode_columns(Matrix<const int8_t> x, int64_t depth, int64_t columns,
                                 Panel* panel) {
  for (int64_t k = 0; k < depth; k += kPerWord) {
    int8_t lines[kPerWord][kPanel] = {};
    for (int64_t i = 0; i < std::min<int64_t>(kPerWord, depth - k); ++i) {
      if (x.column_stride == 1 && columns == kPanel) {
        std::memcpy(lines[i], &x(k + i, 0), kPanel);
      } else {
        for (int64_t column = 0; column < columns; ++column) lines[i][column] = x(k + i, column);
      }
    }
    auto& words = panel[k / kDepth].values[k % kDepth / kPerWord];
    for (int column = 0; column < kPanel; ++column) {
      for (int i = 0; i < kPerWord; ++i) {
        words[column][i] = static_cast<Stored>(lines[i][column] + kOffset);
      }
    }
  }
}

void multiply(const RowTiles<ExactFormat>& left, int64_t rows, const ExactFormat::Panel* panels,
              int64_t panel_count, int32_t* sums, int64_t stride) {
  for (int64_t p = 0; p < panel_count; ++p) {
    for (int64_t row = 0; row < rows; row += kTileRows) {
      exact_tile(&left.at(row, 0), rows - row, panels + p * left.groups, left.groups,
                 sums + row * stride + p * kPanel, stride);
    }
  }
}

MELISMA_KERNELS_END
