#pragma once

#include <memory>

#include "melisma/script.h"
#include "text/matching.h"

namespace melisma {

/// A script, ready to be matched with speech. Any number of threads may use it.
class ScriptIndex {
 public:
  explicit ScriptIndex(std::shared_ptr<const Script> script);
  ScriptIndex(const ScriptIndex&) = delete;

  const Script& script() const { return *script_; }
  /// Those of all the lines. What is in square brackets is taken not to be spoken, and has none.
  /// A unit's word counts from the start of its line.
  std::span<const Unit> units() const { return units_; }
  /// The first unit of a line; of the one past the last, the number of units.
  size_t first_unit(size_t line) const { return line_starts_[line]; }

  /// Of words as split_at_breaks gives them.
  static std::vector<Unit> heard_units(std::span<const Word> words);
  std::vector<Match> match(std::span<const Unit> heard) const {
    return match_units(units_, heard, anchors_.find(heard));
  }

 private:
  std::vector<Unit> read_units();

  std::shared_ptr<const Script> script_;
  std::vector<size_t> line_starts_;
  std::vector<Unit> units_;
  AnchorFinder anchors_;
};

}  // namespace melisma
