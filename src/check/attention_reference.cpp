#include "check/attention_reference.h"

#include <algorithm>
#include <cmath>

#include "check/product_reference.h"

namespace melisma::check {
namespace {

double square(double x) { return x * x; }

}  // namespace

Array head_of(const Array& x, int64_t head, int64_t begin, int64_t end) {
  Array rows({end - begin, x.width()}, 0);
  for (int64_t r = begin; r < end; ++r) {
    std::ranges::copy(x.row(r * x.shape[1] + head), rows.row(r - begin).begin());
  }
  return rows;
}

void aim_at_keys(Array& q, const Array& k, double gain) {
  const int64_t heads = q.shape[1];
  const int64_t stride = std::max<int64_t>(1, k.shape[0] / std::max<int64_t>(1, q.shape[0]));
  for (int64_t r = 0; r < q.rows(); ++r) {
    const int64_t key = k.shape[0] - 1 - r / heads * stride % k.shape[0];
    std::ranges::transform(k.row(key * heads + r % heads), q.row(r).begin(),
                           [&](double value) { return gain * value; });
  }
}

HeadReference::HeadReference(Array k, const Array& v, Row bias, ops::Precision precision)
    : k_(std::move(k)),
      value_columns_(transpose(v)),
      bias_(bias.begin(), bias.end()),
      precision_(precision),
      value_step_(rounding_step(v.values, precision)),
      largest_value_(largest_magnitude(v.values)) {
  bias_.resize(k_.rows());
  for (int64_t key = 0; key < k_.rows(); ++key) {
    key_squares_.push_back(dot(k_.row(key), k_.row(key)));
    key_step_ = std::max(key_step_, rounding_step(k_.row(key), precision));
  }
}

std::vector<HeadReference::Score> HeadReference::score(Row query, int64_t keys) const {
  const double query_square = dot(query, query);
  const double query_step = rounding_step(query, precision_);
  const double scale = 1 / std::sqrt(k_.width());
  const double roundoff = sum_roundoff(k_.width());
  std::vector<Score> scores(keys);
  for (int64_t key = 0; key < keys; ++key) {
    const double norms = std::sqrt(query_square * key_squares_[key]);
    const double spread = square(query_step) * key_squares_[key] + square(key_step_) * query_square;
    scores[key] = {dot(query, k_.row(key)) * scale + bias_[key],
                   roundoff * (norms * scale + std::abs(bias_[key])), spread / 12 * square(scale)};
  }
  return scores;
}

Expected HeadReference::scores(Row query, int64_t keys) const {
  Expected expected;
  for (const Score& one : score(query, keys)) {
    expected.push_back({one.value, one.roundoff + kDeviations * std::sqrt(one.variance)});
  }
  return expected;
}

void HeadReference::attend(Row query, int64_t keys, const HeadReference& positions,
                           Row biased_query, int64_t first, Expected& out) const {
  std::vector<Score> scores = score(query, keys);
  const std::vector<Score> by_position = positions.score(biased_query, first + keys);
  for (int64_t key = 0; key < keys; ++key) {
    const Score& added = by_position[first + key];
    scores[key].value += added.value;
    scores[key].roundoff += added.roundoff;
    scores[key].variance += added.variance;
  }
  mix(scores, out);
}

void HeadReference::mix(const std::vector<Score>& scores, Expected& out) const {
  const int64_t keys = std::ssize(scores);
  const double best = std::ranges::max(scores, {}, &Score::value).value;
  std::vector<double> shares(keys);
  double sum = 0;
  for (int64_t key = 0; key < keys; ++key) sum += shares[key] = std::exp(scores[key].value - best);
  for (double& share : shares) share /= sum;

  // A key's share errs with its score, by as much as the other keys have to give or take, and again
  // when it is rounded, at most to zero. Its value is rounded too.
  const double share_step = rounding_step(shares, precision_);
  double roundoff = 2 * sum_roundoff(keys);
  double variance = 0;
  for (int64_t key = 0; key < keys; ++key) {
    const double share = shares[key];
    roundoff += 2 * share * scores[key].roundoff;
    variance += square(largest_value_) * (square(share) * (1 - share) * 2 * scores[key].variance +
                                          std::min(square(share), square(share_step) / 12)) +
                square(share * value_step_) / 12;
  }
  const double bound = roundoff * largest_value_ + kDeviations * std::sqrt(variance);
  for (int64_t i = 0; i < k_.width(); ++i) {
    out.push_back({dot(shares, value_columns_.row(i)), bound});
  }
}

}  // namespace melisma::check
