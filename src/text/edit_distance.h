#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

namespace melisma {

/// Makes edits[n] the edit distance from `whole` to the first n of `other`, for each n up to its
/// size.
void find_edit_distances(const auto& whole, const auto& other, const auto& is_same,
                         std::span<int> edits) {
  std::iota(edits.begin(), edits.end(), 0);
  for (const auto& item : whole) {
    int diagonal = edits[0]++;
    for (size_t i = 0; i < other.size(); ++i) {
      const int replaced = diagonal + (is_same(item, other[i]) ? 0 : 1);
      diagonal = std::exchange(edits[i + 1], std::min({replaced, edits[i] + 1, edits[i + 1] + 1}));
    }
  }
}

}  // namespace melisma
