#include "check/search_reference.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace melisma::check {
namespace {

using RowWords = std::array<int32_t, ops::kSearchRowWords>;

void ban(std::span<double> logits, int64_t begin, int64_t end) {
  for (int64_t id = begin; id < std::min<int64_t>(end, std::ssize(logits)); ++id)
    logits[id] = -kInfinity;
}

void apply_timestamp_rules(std::span<double> logits, const Hypothesis& hypothesis,
                           const ops::RuleTokens& rules) {
  const std::vector<int32_t>& history = hypothesis.tokens;
  const int64_t first = rules.first_timestamp;
  const int64_t vocabulary = std::ssize(logits);
  const auto is_timestamp = [&](int32_t token) { return token >= first; };
  logits[rules.no_timestamps] = -kInfinity;

  // Timestamps come in pairs: one closes a segment and the next opens another.
  const bool last_is_one = !history.empty() && is_timestamp(history.back());
  const bool closes = last_is_one && history.size() > 1 && !is_timestamp(history.end()[-2]);
  if (closes) ban(logits, 0, rules.end);
  if (last_is_one && !closes) ban(logits, first, vocabulary);

  // Time never goes back, and stands still only between two segments.
  const auto latest = std::find_if(history.rbegin(), history.rend(), is_timestamp);
  if (latest != history.rend()) ban(logits, first, *latest + (closes ? 0 : 1));

  if (history.empty()) {
    ban(logits, 0, first);
    const int64_t limit = hypothesis.start.max_initial_timestamp;
    if (limit >= 0) ban(logits, first + limit + 1, vocabulary);
  }
  if (log_sum_exp(logits.subspan(first)) > std::ranges::max(logits.first(first))) {
    ban(logits, 0, first);
  }
}

}  // namespace

ops::SearchRow Hypothesis::row(const ops::RuleTokens& rules) const {
  ops::SearchRow row = start;
  for (const int32_t token : tokens) {
    if (row.sampled > 0) row.previous_token = row.token;
    row.token = token;
    if (token >= rules.first_timestamp) row.last_timestamp = token;
    ++row.sampled;
    ++row.position;
    ++row.cell;
  }
  row.score = score;
  return row;
}

Array table_of(std::span<const ops::SearchRow> rows) {
  Array table({std::ssize(rows), ops::kSearchRowWords}, 0);
  for (int64_t r = 0; r < table.rows(); ++r) {
    std::ranges::copy(std::bit_cast<RowWords>(rows[r]), table.row(r).begin());
  }
  return table;
}

std::vector<ops::SearchRow> rows_of(const Array& table) {
  std::vector<ops::SearchRow> rows;
  for (int64_t r = 0; r < table.rows(); ++r) {
    RowWords words = {};
    std::ranges::copy(table.row(r), words.begin());
    rows.push_back(std::bit_cast<ops::SearchRow>(words));
  }
  return rows;
}

void forbid(std::span<double> logits, const Hypothesis& hypothesis, Row suppressed,
            const ops::RuleTokens& rules) {
  if (hypothesis.start.suppress_blank != 0 && hypothesis.tokens.empty()) {
    logits[rules.blank] = logits[rules.end] = -kInfinity;
  }
  for (size_t id = 0; id < logits.size(); ++id) {
    if (suppressed[id] != 0) logits[id] = -kInfinity;
  }
  if (hypothesis.start.timestamps != 0) apply_timestamp_rules(logits, hypothesis, rules);
}

double log_sum_exp(Row logits) {
  const double largest = std::ranges::max(logits);
  if (largest == -kInfinity) return largest;
  double sum = 0;
  for (const double logit : logits) sum += std::exp(logit - largest);
  return largest + std::log(sum);
}

BeamStep step_beams(std::span<const Hypothesis> beams, std::vector<Candidate> offers, int32_t end) {
  std::ranges::stable_sort(offers, std::greater(), &Candidate::score);
  BeamStep step = {{}, std::vector<std::optional<float>>(beams.size())};
  for (auto offer = offers.begin(); step.next.size() < beams.size(); ++offer) {
    const bool is_repeat = std::any_of(offers.begin(), offer, [&](const Candidate& better) {
      return better.token == offer->token &&
             beams[better.parent].tokens == beams[offer->parent].tokens;
    });
    if (is_repeat) continue;
    if (offer->token == end) {
      step.end_scores[offer->parent] = offer->score;
    } else {
      step.next.push_back(*offer);
    }
  }
  return step;
}

}  // namespace melisma::check
