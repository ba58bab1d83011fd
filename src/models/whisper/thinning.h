// Thinning: neighbouring rows of the encoder that are alike become one, which weighs as much as
// they did as a key.
#pragma once

#include <span>
#include <vector>

#include "models/whisper/checkpoint.h"
#include "nn/layers.h"

namespace melisma::whisper {

/// For each row of a window, how many of its 1500 positions it stands for.
using RowSizes = std::vector<int32_t>;

/// The row that stands for each of the first `count` positions.
std::vector<int32_t> rows_of_positions(const RowSizes& sizes, int64_t count);

/// One round of thinning.
struct Thinning {
  int layer = 0;      ///< The first that has fewer rows; past the last, only the decoder has.
  float ceiling = 0;  ///< The most that a merge may cost. For two positions that is 1 - cosine.
};

/// The rounds for a model of this shape, in order.
std::vector<Thinning> thinnings_for(const ModelShape& shape);

/// The most rows that become one in a round.
inline constexpr int64_t kLongestRun = 8;

/// Where each run of rows starts, and then their number. `dots` is [rows, kLongestRun], as
/// ops::neighbour_dots gives it. This is Ward's clustering of the rows' directions: it always joins
/// the two neighbouring runs that add least to the squared distances from the runs' means.
std::vector<int32_t> choose_runs(std::span<const float> dots, const RowSizes& sizes, float ceiling);

class Thinner {
 public:
  Thinner(const Device& device, int64_t max_rows, int64_t max_windows, int64_t width, DType type);

  /// `x` has the rows of all `windows`, end to end; they are compared after `norm`. This writes
  /// fewer to the start of `out`, which is as large, and updates the sizes. Each window has its
  /// own ceiling, and keeps its rows if that is negative.
  void thin(const Tensor& x, const nn::LayerNorm& norm, std::span<const float> ceilings,
            std::span<RowSizes> windows, const Tensor& out);

 private:
  /// For each row, its dots with its neighbours, all less their window's mean. It overwrites
  /// `room`.
  std::vector<float> compare(const Tensor& x, const nn::LayerNorm& norm,
                             std::span<const RowSizes> windows, const Tensor& room);
  void merge(const Tensor& x, std::span<const float> weights, std::span<const int32_t> starts,
             const Tensor& out);

  Tensor dots_;
  Tensor weights_;
  Tensor starts_;
  Tensor negated_means_;
};

}  // namespace melisma::whisper
