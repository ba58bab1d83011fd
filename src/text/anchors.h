#pragma once

#include <span>
#include <vector>

#include "text/units.h"

namespace melisma {

/// A written unit and a heard one, by their indices.
struct UnitPair {
  size_t written = 0;
  size_t heard = 0;
};

/// Finds where speech follows a text for three units or more. A search takes time in proportion to
/// the speech, however long the text is.
class AnchorFinder {
 public:
  /// The units must outlive it.
  explicit AnchorFinder(std::span<const Unit> written);

  /// Pairs with equal keys, rising on both sides.
  std::vector<UnitPair> find(std::span<const Unit> heard) const;

 private:
  /// A hash of three units, and where they begin.
  using Entry = std::pair<size_t, size_t>;

  /// If there are many, those nearest to `expected`.
  std::span<const Entry> places_of(size_t hash, size_t expected) const;

  std::span<const Unit> written_;
  std::vector<Entry> index_;  // Sorted.
};

}  // namespace melisma
