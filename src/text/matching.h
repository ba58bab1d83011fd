// Which part of a text goes with which of what was heard.
#pragma once

#include <span>
#include <vector>

#include "text/anchors.h"

namespace melisma {

struct Match {
  enum class Kind : uint8_t {
    same,     ///< Unit for unit.
    changed,  ///< One stands for the other. Either may be empty.
    apart,    ///< Text that was not spoken, speech that is not in the text, or both.
  };

  Kind kind;
  UnitPair begin;
  UnitPair end;

  template <class Units>
  auto written(Units& all) const {
    return std::span(all).subspan(begin.written, end.written - begin.written);
  }
  std::span<const Unit> heard(std::span<const Unit> all) const {
    return all.subspan(begin.heard, end.heard - begin.heard);
  }
};

/// They cover both, in order. What lies between two anchors is matched on its own, so that no error
/// spreads.
std::vector<Match> match_units(std::span<const Unit> written, std::span<const Unit> heard,
                               std::span<const UnitPair> anchors);

}  // namespace melisma
