#include "backends/cpu/kernels/product.h"

#include <algorithm>

MELISMA_KERNELS_BEGIN

namespace {

/// The part of a panel that every tile works through before the next: half of an L1 cache.
constexpr int64_t kChunkBytes = 17 << 10;
/// How far the prefetcher stays ahead at the least: some latencies of main memory.
constexpr uintptr_t kFetchDistance = 2048;

/// With this many tiles or more, each fetches only every fourth line's worth.
constexpr int64_t kManyPasses = 4;

template <class Format, int Rows, int Spacing = 64>
__attribute__((noinline)) uintptr_t tile(const typename Format::Row* rows,
                                         const typename Format::Panel* panel, int64_t groups,
                                         float* sums, int64_t stride, bool accumulate,
                                         uintptr_t next, uintptr_t pace) {
  Prefetcher<Spacing> prefetcher{next, pace};
  Format::template tile<Rows>(rows, panel, groups, sums, stride, accumulate, prefetcher);
  return prefetcher.next;
}

template <class Format, size_t... Index>
constexpr auto tiles_by_height(std::index_sequence<Index...> /*heights*/) {
  return std::array{&tile<Format, Index + 1>...};
}

}  // namespace

template <class Format>
void multiply(const RowTiles<Format>& left, int64_t rows, const typename Format::Panel* panels,
              int64_t panel_count, float* sums, int64_t stride, const Destination& destination) {
  constexpr int64_t kRows = Format::kTileRows;
  constexpr int64_t kChunk = std::max<int64_t>(1, kChunkBytes / sizeof(typename Format::Panel));
  static constexpr auto kTiles = tiles_by_height<Format>(std::make_index_sequence<kRows>{});

  // The first tile to pass over a chunk would wait for memory while the others leave it idle, so
  // all of them share the fetching of the next chunk.
  const int64_t passes = divide_up(rows, kRows);
  const auto pace = static_cast<uintptr_t>(divide_up(64, passes));
  const bool is_sparse = passes >= kManyPasses;
  const int64_t lines_per_chunk =
      destination.lines == 0
          ? 0
          : divide_up(destination.lines, panel_count * divide_up(left.groups, kChunk));
  int64_t fetched_lines = 0;
  for (int64_t p = 0; p < panel_count; ++p) {
    for (int64_t group = 0; group < left.groups; group += kChunk) {
      const int64_t groups = std::min(kChunk, left.groups - group);
      const auto* chunk = panels + p * left.groups + group;
      uintptr_t next =
          reinterpret_cast<uintptr_t>(passes > 1 ? chunk + groups : chunk) + kFetchDistance;
      const auto* tile_rows = &left.at(0, group);
      const int64_t first_line = fetched_lines;
      fetched_lines = std::min(destination.lines, fetched_lines + lines_per_chunk);
      for (int64_t row = 0; row < rows; row += kRows, tile_rows += kRows * left.groups) {
        for (int64_t line = first_line; line < fetched_lines; ++line) {
          for (int64_t r = row; r < std::min(rows, row + kRows); ++r)
            __builtin_prefetch(destination.start + r * destination.stride + line * 64, 0, 2);
        }
        float* to = sums + row * stride + p * kPanel;
        next = is_sparse && row + kRows <= rows
                   ? tile<Format, kRows, 64 * kManyPasses>(tile_rows, chunk, groups, to, stride,
                                                           group > 0, next, pace * kManyPasses)
                   : kTiles[std::min(kRows, rows - row) - 1](tile_rows, chunk, groups, to, stride,
                                                             group > 0, next, pace);
      }
    }
  }
}

#define MELISMA_MULTIPLY(Format)                                                                  \
  template void multiply(const RowTiles<Format>&, int64_t, const Format::Panel*, int64_t, float*, \
                         int64_t, const Destination&)
MELISMA_MULTIPLY(FloatFormat<float>);
MELISMA_MULTIPLY(FloatFormat<Half>);
MELISMA_MULTIPLY(Int8Heads);
#if !defined(MELISMA_ISA_AVX2)
MELISMA_MULTIPLY(Int8Weights);
#endif

MELISMA_KERNELS_END
