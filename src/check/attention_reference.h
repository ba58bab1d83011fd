// Float64 attention for one head, and how far from it a device may be at each precision.
#pragma once

#include "check/array.h"
#include "melisma/ops.h"

namespace melisma::check {

/// Head `head` of rows [begin, end) of x [rows, heads, size], as [end - begin, size].
Array head_of(const Array& x, int64_t head, int64_t begin, int64_t end);

/// Sets each query to `gain` times some key of its head, going backwards from the last, so that
/// every key matters to some query however many keys there are.
void aim_at_keys(Array& q, const Array& k, double gain);

/// The keys, values and key biases of one head.
class HeadReference {
 public:
  /// k and v are [keys, size]; `bias` may be empty.
  HeadReference(Array k, const Array& v, Row bias, ops::Precision precision);

  /// A query's scores against the first `keys` keys.
  Expected scores(Row query, int64_t keys) const;
  /// Appends the results of a query that sees the first `keys` keys.
  void attend(Row query, int64_t keys, Expected& out) const { mix(score(query, keys), out); }
  /// The same with relative positions: `positions` holds the position keys, and row `first` of them
  /// is that of key 0.
  void attend(Row query, int64_t keys, const HeadReference& positions, Row biased_query,
              int64_t first, Expected& out) const;

 private:
  struct Score {
    double value;
    double roundoff;  // Of f32 arithmetic, at worst.
    double variance;  // From rounding the operands.
  };

  std::vector<Score> score(Row query, int64_t keys) const;
  void mix(const std::vector<Score>& scores, Expected& out) const;

  Array k_;
  Array value_columns_;
  std::vector<double> bias_;
  ops::Precision precision_;
  std::vector<double> key_squares_;
  double key_step_ = 0;
  double value_step_;
  double largest_value_;
};

}  // namespace melisma::check
