#include "models/whisper/thinning.h"

#include <cmath>
#include <numeric>
#include <queue>
#include <utility>

namespace melisma::whisper {
namespace {

/// A window's rows, as they are joined into runs.
class Runs {
 public:
  Runs(std::span<const float> dots, const RowSizes& sizes) : dots_(dots), runs_(sizes.size()) {
    for (int32_t row = 0; row < std::ssize(sizes); ++row) {
      const auto size = static_cast<float>(sizes[row]);
      scales_.push_back(size / std::sqrt(dots[row * kLongestRun]));
      runs_[row] = {row - 1, row + 1, size, size * size};
    }
    for (int32_t row = 0; row < std::ssize(sizes); ++row) offer(row);
  }

  /// Joins the cheapest pair, unless it costs more.
  bool join(float most) {
    while (!pairs_.empty() && is_stale(pairs_.top())) pairs_.pop();
    if (pairs_.empty() || pairs_.top().cost > most) return false;
    const Pair pair = pairs_.top();
    pairs_.pop();
    Run& left = runs_[pair.first];
    Run& right = runs_[left.end];
    left = {left.previous, right.end, left.weight + right.weight, pair.square};
    right.end = -1;
    if (left.end < std::ssize(runs_)) runs_[left.end].previous = pair.first;
    if (left.previous >= 0) offer(left.previous);
    offer(pair.first);
    return true;
  }

  std::vector<int32_t> starts() const {
    std::vector<int32_t> starts = {0};
    while (starts.back() < std::ssize(runs_)) starts.push_back(runs_[starts.back()].end);
    return starts;
  }

 private:
  /// Found at its first row. `end` is -1 once another has taken it in.
  struct Run {
    int32_t previous;
    int32_t end;
    float weight;
    float square;  ///< Of the weighted sum of its directions.
  };

  struct Pair {
    float cost;
    int32_t first;
    int32_t middle;
    int32_t end;
    float square;  ///< Of the run that they would make.

    bool operator<(const Pair& other) const {
      return std::pair(other.cost, other.first) < std::pair(cost, first);
    }
  };

  bool is_stale(const Pair& pair) const {
    return runs_[pair.first].end != pair.middle || runs_[pair.middle].end != pair.end;
  }

  void offer(int32_t first) {
    const Run& left = runs_[first];
    if (left.end == std::ssize(runs_) || runs_[left.end].end - first > kLongestRun) return;
    const Run& right = runs_[left.end];
    float across = 0;
    for (int32_t i = first; i < left.end; ++i) {
      for (int32_t j = left.end; j < right.end; ++j)
        across += scales_[i] * scales_[j] * dots_[i * kLongestRun + j - i];
    }
    const float square = left.square + right.square + 2 * across;
    const float cost = left.square / left.weight + right.square / right.weight -
                       square / (left.weight + right.weight);
    if (std::isfinite(cost)) pairs_.push({cost, first, left.end, right.end, square});
  }

  std::span<const float> dots_;
  std::vector<float> scales_;  // Each row's weight over its length.
  std::vector<Run> runs_;
  std::priority_queue<Pair> pairs_;
};

}  // namespace

std::vector<int32_t> rows_of_positions(const RowSizes& sizes, int64_t count) {
  std::vector<int32_t> rows;
  for (int32_t row = 0; std::ssize(rows) < count; ++row) rows.insert(rows.end(), sizes[row], row);
  rows.resize(count);
  return rows;
}

// Rows are more alike in some layers than in others, so each size was scored with several choices.
// The decoder minds less than the encoder's own layers do.
std::vector<Thinning> thinnings_for(const ModelShape& shape) {
  const int last = shape.encoder_layers;
  if (last <= 6) return {{1, 0.23F}, {last, 0.2F}};
  if (last <= 12) return {{2, 0.16F}, {last, 0.2F}};
  return {{4, 0.13F}, {last, 0.2F}};
}

std::vector<int32_t> choose_runs(std::span<const float> dots, const RowSizes& sizes,
                                 float ceiling) {
  Runs runs(dots, sizes);
  while (ceiling >= 0 && runs.join(ceiling)) continue;
  return runs.starts();
}

Thinner::Thinner(const Device& device, int64_t max_rows, int64_t max_windows, int64_t width,
                 DType type)
    : dots_(Tensor::empty(device, {max_rows, kLongestRun})),
      weights_(Tensor::empty(device, {max_rows})),
      starts_(Tensor::empty(device, {max_rows + 1}, DType::i32)),
      negated_means_(Tensor::empty(device, {max_windows, width}, type)) {}

void Thinner::merge(const Tensor& x, std::span<const float> weights,
                    std::span<const int32_t> starts, const Tensor& out) {
  const Tensor their_weights = weights_.slice(0, 0, std::ssize(weights));
  const Tensor their_starts = starts_.slice(0, 0, std::ssize(starts));
  their_weights.upload(std::as_bytes(weights));
  their_starts.upload(std::as_bytes(starts));
  ops::merge_rows(x, their_weights, their_starts, out.slice(0, 0, std::ssize(starts) - 1));
}

std::vector<float> Thinner::compare(const Tensor& x, const nn::LayerNorm& norm,
                                    std::span<const RowSizes> windows, const Tensor& room) {
  std::vector<int32_t> firsts = {0};
  std::vector<float> weights;
  for (const RowSizes& sizes : windows) {
    weights.insert(weights.end(), sizes.size(), -1 / static_cast<float>(sizes.size()));
    firsts.push_back(static_cast<int32_t>(weights.size()));
  }
  norm.apply(x, room);
  merge(room, weights, firsts, negated_means_);
  for (int64_t i = 0; i < std::ssize(windows); ++i) {
    const Tensor rows = room.slice(0, firsts[i], firsts[i + 1]);
    ops::add(rows, negated_means_.select(0, i), rows);
  }
  const Tensor dots = dots_.slice(0, 0, x.extent(0));
  ops::neighbour_dots(room, dots);
  return dots.to_floats();
}

void Thinner::thin(const Tensor& x, const nn::LayerNorm& norm, std::span<const float> ceilings,
                   std::span<RowSizes> windows, const Tensor& out) {
  const std::vector<float> dots = compare(x, norm, windows, out);
  std::vector<float> weights;
  std::vector<int32_t> starts = {0};
  for (size_t i = 0; i < windows.size(); ++i) {
    const RowSizes sizes = std::exchange(windows[i], {});
    const std::vector<int32_t> runs =
        choose_runs(std::span(dots).subspan(weights.size() * kLongestRun), sizes, ceilings[i]);
    for (size_t run = 0; run + 1 < runs.size(); ++run) {
      const auto members = std::span(sizes).subspan(runs[run], runs[run + 1] - runs[run]);
      const int32_t size = std::reduce(members.begin(), members.end());
      for (const int32_t member : members)
        weights.push_back(static_cast<float>(member) / static_cast<float>(size));
      windows[i].push_back(size);
      starts.push_back(static_cast<int32_t>(weights.size()));
    }
  }
  merge(x, weights, starts, out);
}

}  // namespace melisma::whisper
