// advance_transducer.
#include <algorithm>
#include <bit>
#include <cmath>

#include "check/cases.h"

namespace melisma::check {
namespace {

using ops::TransducerRow;

struct TransducerCase {
  int64_t tokens;
  ops::TransducerRules rules;
  bool has_bonuses = false;
  Layout layout = contiguous;
};

constexpr int64_t kSearches = 12;
constexpr int64_t kOver = 5;     // This row's search has ended,
constexpr int64_t kSpoiled = 7;  // and this one has a logit that is NaN.

int32_t first_largest(Row values) {
  return static_cast<int32_t>(std::ranges::max_element(values) - values.begin());
}

TransducerRow advanced(TransducerRow row, Row logits, Row bonuses,
                       const ops::TransducerRules& rules) {
  row.emitted = row.duration = 0;
  if (row.position >= row.end) return row;
  const Row of_tokens = logits.first(logits.size() - rules.durations);
  int32_t id = first_largest(of_tokens);
  if (id != rules.blank && !bonuses.empty()) {
    std::vector<double> favoured(of_tokens.size());
    std::ranges::transform(of_tokens, bonuses, favoured.begin(), std::plus());
    favoured[rules.blank] = -kInfinity;
    id = first_largest(favoured);
  }
  double mass = 0;
  for (const double logit : of_tokens) mass += std::exp(logit);
  row.logprob = static_cast<float>(of_tokens[id] - std::log(mass));
  row.duration = first_largest(logits.last(rules.durations));
  if (id != rules.blank) {
    row.token = id;
    row.emitted = 1;
    ++row.run;
  }
  if (row.duration == 0 && (id == rules.blank || row.run >= rules.longest_run)) row.duration = 1;
  if (row.duration > 0) row.run = 0;
  row.position += row.duration;
  return row;
}

using TransducerWords = std::array<int32_t, ops::kTransducerRowWords>;

/// Logits and bonuses are whole numbers, so that their sums are exact, and ties are common.
void check_transducer(Trial& trial, const TransducerCase& search) {
  const ops::TransducerRules& rules = search.rules;
  Array drawn = trial.random.integers({kSearches, search.tokens + rules.durations}, -9, 9);
  Array table({kSearches, ops::kTransducerRowWords}, 0);
  std::vector<TransducerRow> rows;
  for (int32_t r = 0; r < kSearches; ++r) {
    if (r % 3 == 0) drawn.row(r)[rules.blank] = 10;
    if (r % 4 < 2 && rules.durations > 0) drawn.row(r)[search.tokens] = 10;
    rows.push_back({.position = 100 * r,
                    .end = 100 * r + (r == kOver ? 0 : 2),
                    .token = -1,
                    .emitted = r % 2,
                    .duration = 3,
                    .run = r / 2 % rules.longest_run});
    std::ranges::copy(std::bit_cast<TransducerWords>(rows.back()), table.row(r).begin());
  }
  drawn.row(kSpoiled)[search.tokens / 2] = kNan;
  const Operand& logits = trial.input(std::move(drawn), {f32, search.layout});
  const Operand& bonuses = trial.input(trial.random.integers({kSearches, search.tokens}, 0, 30));
  const Operand& searches = trial.input(std::move(table), {i32});
  trial.expect_anything(searches);

  const auto inspect = [&] {
    for (int64_t r = 0; r < kSearches; ++r) {
      TransducerWords words{};
      std::ranges::transform(searches.result.row(r), words.begin(),
                             [](double word) { return static_cast<int32_t>(word); });
      const auto got = std::bit_cast<TransducerRow>(words);
      if (r == kSpoiled) {
        require(std::isnan(got.logprob), "a logit that is NaN went unreported");
        continue;
      }
      TransducerRow expected =
          advanced(rows[r], logits.row(r), search.has_bonuses ? bonuses.row(r) : Row(), rules);
      require(std::abs(got.logprob - expected.logprob) <=
                  2 * sum_roundoff(search.tokens) * (1 - expected.logprob),
              fmt::format("row {} has the log-probability {}, not {}", r, got.logprob,
                          expected.logprob));
      expected.logprob = got.logprob;
      require(
          words == std::bit_cast<TransducerWords>(expected),
          fmt::format("row {} has token {} and duration {}, not {} and {}, or differs otherwise", r,
                      got.token, got.duration, expected.token, expected.duration));
    }
  };
  trial.run(
      [&] {
        ops::advance_transducer(logits.tensor, search.has_bonuses ? bonuses.tensor : Tensor(),
                                rules, searches.tensor);
      },
      inspect);
}

}  // namespace

void add_cases(Table& table, Of<calls::AdvanceTransducer>) {
  const std::vector<TransducerCase> searches = {{2, {0, 0, 1}},
                                                {19, {18, 5, 2}},
                                                {33, {0, 0, 3}, false, padded},
                                                {300, {7, 2, 3}, false, unaligned},
                                                {8193, {8192, 5, 10}}};
  for (TransducerCase search : searches) {
    for (const bool has_bonuses : {false, true}) {
      search.has_bonuses = has_bonuses;
      table.add("advance_transducer",
                fmt::format("{} tokens, {} durations, runs of {}{}", search.tokens,
                            search.rules.durations, search.rules.longest_run,
                            has_bonuses ? ", bonuses" : ""),
                kSearches * search.tokens * 10,
                [=](Trial& trial) { check_transducer(trial, search); });
    }
  }
}

}  // namespace melisma::check
