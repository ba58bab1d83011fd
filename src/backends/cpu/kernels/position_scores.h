// What relative positions add to the scores of attention.cpp, in its layout: rows are keys, and
// lanes are queries.
#pragma once

#include "backends/cpu/kernels/head.h"
#include "backends/cpu/kernels/product.h"

MELISMA_KERNELS_BEGIN

/// The position keys of every head, encoded as far as a call's longest sequence reaches.
template <class Format>
class PositionKeys {
 public:
  static constexpr int64_t kTileRows = Format::kTileRows;

  PositionKeys(const Tensor& table, int64_t longest)
      : table_(table),
        groups_(divide_up(table.extent(2), kHeadGroup)),
        // The last panel of queries and block of keys are filled up, and so reach further.
        margin_(round_up(longest, kKeyBlock) - 1),
        head_bytes_(RowTiles<Format>::bytes(2 * margin_ + 1, groups_)) {}

  size_t bytes() const { return table_.extent(1) * head_bytes_; }
  /// What `score` fills, for sequences of so many blocks of keys.
  static size_t products_bytes(int64_t blocks) {
    return (blocks * kKeyBlock + kPanel + kTileRows) * kPanel * sizeof(float);
  }

  void encode(Context& context, std::byte* memory) {
    memory_ = memory;
    context.parallel_for(table_.extent(1), [&](int64_t head, int /*thread*/) {
      // Centred by the whole table, so that no sequence's result depends on the others' lengths.
      const CenteredHead source(table_, 0, table_.extent(0), head);
      float row[kLargestHead] = {};
      for (int64_t index = 0; index <= 2 * margin_; ++index) {
        source.read_row(std::max<int64_t>(0, table_.extent(0) / 2 + index - margin_), row);
        tiles(head).encode(index, row);
      }
    });
  }

  /// Multiplies the panel of queries that starts at `query` by every position key that they have
  /// for so many blocks of keys. Key j's score for lane i is in row j + kPanel - 1 - i of the
  /// result.
  const float* score(int64_t head, int64_t query, int64_t blocks,
                     const typename Format::Panel* queries, float* products) const {
    const int64_t first = margin_ - query - (kPanel - 1);
    const int64_t skipped = first % kTileRows;
    multiply(RowTiles<Format>{&tiles(head).at(first - skipped, 0), groups_},
             skipped + blocks * kKeyBlock + kPanel - 1, queries, 1, products, kPanel);
    return products + skipped * kPanel;
  }

 private:
  RowTiles<Format> tiles(int64_t head) const {
    return {reinterpret_cast<typename Format::Row*>(memory_ + head * head_bytes_), groups_};
  }

  const Tensor& table_;
  int64_t groups_;
  int64_t margin_;  // The row of distance 0.
  size_t head_bytes_;
  std::byte* memory_ = nullptr;
};

/// Lane i is that of row (kLanes - 1 - i) / kUnit % kChoices * kUnit.
template <int kUnit, int kChoices>
MELISMA_INLINE Floats pick_from_rows(const float* rows, int64_t stride) {
  const Ints choices = (kLanes - 1 - lane_numbers()) / kUnit % kChoices;
  Floats picked = load(rows);
  MELISMA_UNROLL
  for (int choice = 1; choice < kChoices; ++choice)
    picked = choices == choice ? load(rows + choice * kUnit * stride) : picked;
  return picked;
}

/// Adds to a block's scores what PositionKeys::score gave, from that block's first key on. Each
/// lane has to come from another row, which two rounds of blends do for less than a gather.
inline void add_position_scores(const float* products, float (&scores)[kKeyBlock][kPanel]) {
  constexpr int kFine = 4;
  for (int lane = 0; lane < kPanel; lane += kLanes) {
    const float* column = products + (kPanel - kLanes - lane) * kPanel + lane;
    alignas(64) float nearer[kKeyBlock + kLanes - kFine][kLanes];
    for (int row = 0; row < kKeyBlock + kLanes - kFine; ++row)
      store(pick_from_rows<1, kFine>(column + row * kPanel, kPanel), nearer[row]);
    for (int key = 0; key < kKeyBlock; ++key) {
      const Floats added =
          pick_from_rows<kFine, kLanes / kFine>(&nearer[0][0] + key * kLanes, kLanes);
      store(load(scores[key] + lane) + added, scores[key] + lane);
    }
  }
}

MELISMA_KERNELS_END
