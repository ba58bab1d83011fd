// advance_search, over whole searches.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "check/cases.h"
#include "check/search_reference.h"

namespace melisma::check {
namespace {

/// So few ids that the end, timestamps and the ids between them are all offered often.
constexpr ops::RuleTokens kRules = {.blank = 0, .end = 3, .no_timestamps = 5, .first_timestamp = 6};
constexpr int32_t kPrompt = 3;

struct SearchCase {
  std::vector<int64_t> widths;  ///< The beams of each search in the batch.
  int steps;
  bool ties = false;
};

/// The searches as the reference sees them, and the tensors' content that stands for that.
class Searches {
 public:
  Searches(Random& random, const SearchCase& search)
      : ties_(search.ties), offered_(std::ranges::max(search.widths) + 1) {
    const int64_t count = std::accumulate(search.widths.begin(), search.widths.end(), int64_t{0});
    for (const int64_t width : search.widths) {
      for (int32_t beam = 0; beam < width; ++beam) {
        const auto r = static_cast<int32_t>(rows.size());
        rows.push_back({.sequence = static_cast<int32_t>(count - r),
                        .slot = r - beam,
                        .beam = beam,
                        .beams = static_cast<int32_t>(width),
                        .seed = 0x80000000U + r,
                        .token = -1,
                        .position = kPrompt,
                        .cell = 1000 * r});
        hypotheses_.push_back({rows.back()});
        // The reference counts equal sequences once; the operator relies on this to the same end.
        if (beam > 0) rows.back().score = -std::numeric_limits<float>::infinity();
      }
    }
    // Any entries will do, and distinct ones show where each was copied from.
    ancestry = random.integers({count + 1, kPrompt + search.steps + 2}, 0, 1'000'000);
  }

  /// Candidates for each row, best first. Rows with the same tokens get the same, as from a model.
  void draw_offers(Random& random) {
    ids = Array({std::ssize(rows), offered_}, 0);
    logprobs = ids;
    for (int64_t r = 0; r < ids.rows(); ++r) {
      if (rows[r].beam > 0 && rows[r].sampled == 0) {
        std::ranges::copy(ids.row(r - 1), ids.row(r).begin());
        std::ranges::copy(logprobs.row(r - 1), logprobs.row(r).begin());
        continue;
      }
      std::vector<double> pool(offered_ + 8);
      std::iota(pool.begin(), pool.end(), 0);
      double logprob = 0;
      for (int64_t i = 0; i < offered_; ++i) {
        std::swap(pool[i], pool[i + random.below(std::ssize(pool) - i)]);
        logprob -= ties_ ? static_cast<double>(random.below(2)) : random.uniform(0, 1);
        ids.row(r)[i] = pool[i];
        logprobs.row(r)[i] = static_cast<float>(logprob);
      }
    }
  }

  void advance() {
    for (size_t first = 0; first < rows.size(); first += rows[first].beams) {
      rows[first].beams == 1 ? advance_alone(first) : advance_beams(first);
    }
  }

  std::vector<ops::SearchRow> rows;
  Array ancestry;
  Array ids;
  Array logprobs;

 private:
  Candidate offer(size_t r, int64_t i) const {
    const auto logprob = static_cast<float>(logprobs.row(r)[i]);
    return {rows[r].beam, static_cast<int32_t>(ids.row(r)[i]), logprob,
            hypotheses_[r].score + logprob};
  }

  void extend(size_t r, const Hypothesis& parent, const Candidate& candidate) {
    hypotheses_[r] = {hypotheses_[r].start, parent.tokens, candidate.score};
    hypotheses_[r].tokens.push_back(candidate.token);
    rows[r] = hypotheses_[r].row(kRules);
    rows[r].logprob = candidate.logprob;
    rows[r].parent = candidate.parent;
  }

  void advance_alone(size_t r) {
    if (rows[r].ended != 0) return;
    const Candidate best = offer(r, 0);
    if (best.token != kRules.end) return extend(r, hypotheses_[r], best);
    rows[r].ended = 1;
    rows[r].end_score = best.score;
  }

  void advance_beams(size_t first) {
    const int32_t width = rows[first].beams;
    const auto group = std::span(hypotheses_).subspan(first, width);
    const std::vector<Hypothesis> parents(group.begin(), group.end());
    std::vector<Candidate> offers;
    offers.reserve(static_cast<size_t>(width) * (width + 1));
    for (int32_t i = 0; i < width * (width + 1); ++i) {
      offers.push_back(offer(first + i / (width + 1), i % (width + 1)));
    }
    const BeamStep step = step_beams(parents, offers, kRules.end);
    const Array before = ancestry;
    const int32_t known = rows[first].position + 1;
    for (int32_t beam = 0; beam < width; ++beam) {
      const Hypothesis& parent = parents[step.next[beam].parent];
      extend(first + beam, parent, step.next[beam]);
      ops::SearchRow& row = rows[first + beam];
      row.ended = step.end_scores[beam] ? 1 : 0;
      row.end_score = step.end_scores[beam].value_or(0);
      std::ranges::copy(before.row(parent.start.sequence).first(known),
                        ancestry.row(row.sequence).begin());
    }
  }

  bool ties_;
  int64_t offered_;
  std::vector<Hypothesis> hypotheses_;
};

/// Scores are single f32 sums, so every bit is determined. `end_score` means nothing until `ended`.
Expected expected_table(const std::vector<ops::SearchRow>& rows) {
  constexpr size_t kEndScore = offsetof(ops::SearchRow, end_score) / sizeof(int32_t);
  Expected expected = exactly(table_of(rows).values);
  for (size_t r = 0; r < rows.size(); ++r) {
    if (rows[r].ended == 0) expected[r * ops::kSearchRowWords + kEndScore].bound = kInfinity;
  }
  return expected;
}

void check_search(Trial& trial, const SearchCase& search) {
  Searches searches(trial.random, search);
  for (int i = 0; i < search.steps; ++i) {
    searches.draw_offers(trial.random);
    Trial step(trial.device(), "");
    const Operand& ids = step.input(searches.ids, {DType::i32});
    const Operand& logprobs = step.input(searches.logprobs);
    const Operand& rows = step.input(table_of(searches.rows), {DType::i32});
    const Operand& ancestry = step.input(searches.ancestry, {DType::i32});
    searches.advance();
    step.expect(rows, expected_table(searches.rows));
    step.expect(ancestry, exactly(searches.ancestry.values));
    step.run([&] {
      ops::advance_search(ids.tensor, logprobs.tensor, kRules, rows.tensor, ancestry.tensor);
    });
  }
}

/// Logits that were not finite must reach the host, from any beam of a search.
void check_nan_report(Trial& trial, int32_t width) {
  Searches searches(trial.random, {{width}, 2});
  searches.draw_offers(trial.random);
  std::ranges::fill(searches.logprobs.row(width - 1), kNan);
  searches.ids.row(width - 1)[0] = kRules.end;
  const Operand& ids = trial.input(searches.ids, {DType::i32});
  const Operand& logprobs = trial.input(searches.logprobs);
  const Operand& rows = trial.input(table_of(searches.rows), {DType::i32});
  const Operand& ancestry = trial.input(searches.ancestry, {DType::i32});
  trial.expect_anything(rows);
  trial.expect_anything(ancestry);
  trial.run(
      [&] {
        ops::advance_search(ids.tensor, logprobs.tensor, kRules, rows.tensor, ancestry.tensor);
      },
      [&] {
        require(
            std::ranges::any_of(rows_of(rows.result),
                                [](const ops::SearchRow& row) { return std::isnan(row.logprob); }),
            "no row's logprob is NaN");
      });
}

}  // namespace

void add_cases(Table& table, Of<calls::AdvanceSearch>) {
  const std::vector<SearchCase> cases = {{{1}, 6},
                                         {{1, 1, 1, 1, 1, 1, 1}, 15},
                                         {{2}, 12},
                                         {{5}, 12},
                                         {{3}, 12, true},
                                         {{1, 5, 2, 1, 3}, 40},
                                         {{5, 1, 4}, 40, true},
                                         {{5}, 300},
                                         {{ops::kMaxBeams, 7}, 8, true}};
  for (const SearchCase& search : cases) {
    table.add("advance_search",
              fmt::format("beams {} for {} steps{}", to_string(Shape(search.widths)), search.steps,
                          search.ties ? " with ties" : ""),
              search.steps * std::ranges::max(search.widths) * 500,
              [=](Trial& trial) { check_search(trial, search); });
  }
  for (const int32_t width : {1, 3}) {
    table.add("advance_search", fmt::format("NaN is reported from {} beams", width), 1000,
              [=](Trial& trial) { check_nan_report(trial, width); });
  }
}

}  // namespace melisma::check
