// apply_logit_rules, top_k and sample.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "check/cases.h"
#include "check/search_reference.h"

namespace melisma::check {
namespace {

constexpr Format kPadded = {f32, Layout::padded};

struct Vocabulary {
  int64_t size;
  ops::RuleTokens rules;
};

/// Every kind of ending that the rules tell apart, with the first, a middle and the last timestamp.
std::vector<std::vector<int32_t>> histories(const Vocabulary& vocabulary) {
  const int32_t text = vocabulary.rules.blank + 1;
  const int32_t special = vocabulary.rules.end + 1;
  const int32_t zero = vocabulary.rules.first_timestamp;
  const auto last = static_cast<int32_t>(vocabulary.size - 1);
  const int32_t middle = (zero + last) / 2;
  return {{},
          {zero},
          {text},
          {zero, text},
          {text, middle},
          {middle, text, special},
          {zero, text, middle},
          {zero, text, middle, middle},
          {zero, text, middle, middle, text},
          {zero, text, last},
          {zero, text, last, last, text}};
}

Array bits_of(const Array& flags) {
  Array words({flags.rows(), (flags.width() + 31) / 32}, 0);
  for (int64_t r = 0; r < flags.rows(); ++r) {
    for (int64_t id = 0; id < flags.width(); ++id) {
      const auto bit = static_cast<int32_t>(uint32_t{1} << (id % 32));
      words.row(r)[id / 32] += flags.row(r)[id] * bit;
    }
  }
  return words;
}

/// `lead` is the logarithm of the timestamps' summed probability over the best other token's,
/// before any rule. Near 0, the last rule turns on what the earlier ones removed.
void check_rules(Trial& trial, const Vocabulary& vocabulary, const ops::SearchRow& settings,
                 double lead) {
  const ops::RuleTokens& rules = vocabulary.rules;
  Array flags = trial.random.integers({3, vocabulary.size}, 0, 8);
  for (double& flag : flags.values) flag = flag == 0 ? 1 : 0;
  std::ranges::fill(flags.row(0), 0);
  std::vector<Hypothesis> hypotheses;
  std::vector<ops::SearchRow> rows;
  for (const std::vector<int32_t>& history : histories(vocabulary)) {
    hypotheses.push_back({settings, history});
    hypotheses.back().start.slot = static_cast<int32_t>(rows.size() % 3);
    rows.push_back(hypotheses.back().row(rules));
  }
  Array values = trial.random.bell({std::ssize(rows), vocabulary.size}, 2);
  for (int64_t r = 0; r < values.rows(); ++r) {
    const std::span<double> timestamps = values.row(r).subspan(rules.first_timestamp);
    const double best = std::ranges::max(values.row(r).first(rules.first_timestamp));
    const double shift = best + lead - log_sum_exp(timestamps);
    for (double& logit : timestamps) logit += shift;
  }
  const Operand& table = trial.input(table_of(rows), {i32});
  const Operand& suppressed = trial.input(bits_of(flags), {i32});
  const Operand& logits = trial.input(std::move(values), kPadded);
  Array after(logits.shape, logits.values);
  for (int64_t r = 0; r < after.rows(); ++r) {
    forbid(after.row(r), hypotheses[r], flags.row(rows[r].slot), rules);
  }
  trial.expect(logits, exactly(after.values));
  trial.run([&] { ops::apply_logit_rules(table.tensor, suppressed.tensor, rules, logits.tensor); });
}

void add_rules(Table& table, const Vocabulary& vocabulary, const ops::SearchRow& settings,
               double lead) {
  table.add("apply_logit_rules",
            fmt::format("{} ids, timestamps {} leading by {}, first at most {}, blank {}",
                        vocabulary.size, settings.timestamps, lead, settings.max_initial_timestamp,
                        settings.suppress_blank),
            vocabulary.size * 100,
            [=](Trial& trial) { check_rules(trial, vocabulary, settings, lead); });
}

Bounded logprob_of(Row logits, int64_t id) {
  const double total = log_sum_exp(logits);
  if (std::isnan(total) || total == kInfinity) return {kNan};
  if (logits[id] == -kInfinity) return {-kInfinity};
  return {logits[id] - total, sum_roundoff(std::ssize(logits)) +
                                  4 * kRoundoff * (std::abs(total) + std::abs(logits[id]))};
}

/// The rows are in turn plain, full of ties, mostly forbidden, rising, and far from 0. A sixth
/// holds NaN and a seventh infinity, and their ids are left open.
void check_top_k(Trial& trial, const Shape& shape, int64_t k) {
  Array values = trial.random.bell(shape, 3);
  for (int64_t r = 0; r < values.rows(); ++r) {
    const std::span<double> row = values.row(r);
    for (double& logit : row) {
      if (r == 1) logit = std::round(logit / 4);
      if (r == 2 && &logit != &row.back() && trial.random.below(50) != 0) logit = -kInfinity;
      if (r == 4) logit -= 500;
    }
    if (r == 3) std::ranges::sort(row);
    if (r == 5 || r == 6) row[trial.random.below(shape[1])] = r == 5 ? kNan : kInfinity;
  }
  const Operand& logits = trial.input(std::move(values), kPadded);
  const Operand& ids = trial.output({shape[0], k}, {i32});
  const Operand& logprobs = trial.output(ids.shape);
  Expected best;
  Expected expected;
  for (int64_t r = 0; r < logits.rows(); ++r) {
    const Row row = logits.row(r);
    const bool finite = r != 5 && r != 6;
    std::vector<int64_t> order(row.size());
    std::iota(order.begin(), order.end(), 0);
    if (finite)
      std::ranges::stable_sort(order, std::greater(), [&](int64_t id) { return row[id]; });
    for (const int64_t id : std::span(order).first(k)) {
      best.push_back({static_cast<double>(id), finite ? 0 : kInfinity});
      expected.push_back(finite ? logprob_of(row, id) : Bounded{kNan});
    }
  }
  trial.expect(ids, std::move(best));
  trial.expect(logprobs, std::move(expected));
  trial.run([&] { ops::top_k(logits.tensor, ids.tensor, logprobs.tensor); });
}

struct SampleCase {
  int64_t vocabulary;
  int64_t draws;
  float temperature;
  bool by_seed;  ///< The draws differ in their seed, or else in their step.
};

/// Pearson's statistic against the upper end of its distribution, six deviations out.
void require_distribution(const std::vector<double>& counts, Row logits, double temperature) {
  std::vector<double> scaled(logits.begin(), logits.end());
  for (double& logit : scaled) logit /= temperature;
  const double total = log_sum_exp(scaled);
  const double draws = std::accumulate(counts.begin(), counts.end(), 0.0);
  double statistic = 0;
  double classes = 0;
  for (size_t id = 0; id < counts.size(); ++id) {
    const double expected = draws * std::exp(scaled[id] - total);
    require(expected > 0 || counts[id] == 0, "a forbidden id was drawn");
    if (expected == 0) continue;
    statistic += (counts[id] - expected) * (counts[id] - expected) / expected;
    ++classes;
  }
  require(statistic < classes + 6 * std::sqrt(2 * classes),
          fmt::format("the draws are not from the softmax: chi squared is {:.1f} for {} ids",
                      statistic, classes));
}

/// Every row has the same logits, of which six are allowed. The second half of the rows repeats the
/// seeds and steps of the first in reverse order, and a last row has no temperature.
void check_sample(Trial& trial, const SampleCase& sample) {
  std::vector<ops::SearchRow> rows(2 * sample.draws + 1);
  for (int32_t r = 0; r < 2 * sample.draws; ++r) {
    const auto draw = static_cast<int32_t>(std::min<int64_t>(r, 2 * sample.draws - 1 - r));
    rows[r] = {.sequence = r, .temperature = sample.temperature, .seed = 7, .position = r};
    sample.by_seed ? rows[r].seed += draw : rows[r].sampled += draw;
  }
  Array values({std::ssize(rows), sample.vocabulary}, -kInfinity);
  for (int i = 0; i < 6; ++i) {
    const double logit = 30 + (i % 3) * 1.2 * sample.temperature;
    for (int64_t r = 0; r < values.rows(); ++r) values.row(r)[i * (values.width() - 1) / 5] = logit;
  }
  const Operand& logits = trial.input(std::move(values), kPadded);
  const Operand& table = trial.input(table_of(rows), {i32});
  const Operand& ids = trial.input({{logits.rows(), 2}, 1}, {i32});
  const Operand& logprobs = trial.input({ids.shape, -1});
  trial.expect_anything(ids);
  trial.expect_anything(logprobs);
  const auto inspect = [&] {
    Expected expected_ids = exactly(ids.values);
    Expected expected_logprobs = exactly(logprobs.values);
    std::vector<double> counts(sample.vocabulary);
    for (int64_t r = 0; r < sample.draws; ++r) {
      const auto id = static_cast<int64_t>(ids.result.row(r)[0]);
      require(id >= 0 && id < sample.vocabulary, "an id out of range was drawn");
      ++counts[id];
      for (const int64_t twin : {r, 2 * sample.draws - 1 - r}) {
        expected_ids[2 * twin] = {static_cast<double>(id)};
        expected_logprobs[2 * twin] = logprob_of(logits.row(r), id);
      }
    }
    ids.compare(expected_ids);
    logprobs.compare(expected_logprobs);
    require_distribution(counts, logits.row(0), sample.temperature);
  };
  trial.run([&] { ops::sample(logits.tensor, table.tensor, ids.tensor, logprobs.tensor); },
            inspect);
}

}  // namespace

void add_cases(Table& table, Of<calls::LogitRules>) {
  const ops::SearchRow usual = {.timestamps = 1, .suppress_blank = 1, .max_initial_timestamp = 5};
  for (const Vocabulary& vocabulary :
       {Vocabulary{15, {1, 4, 6, 7}}, {64, {7, 29, 31, 32}}, {301, {31, 190, 200, 201}}}) {
    for (const double lead : {-5.0, -0.01, 0.01, 1.0, 100.0})
      add_rules(table, vocabulary, usual, lead);
    add_rules(table, vocabulary, {}, 5);
    add_rules(table, vocabulary, {.suppress_blank = 1, .max_initial_timestamp = 5}, 5);
    for (const int32_t limit : {-1, 0, 1000, std::numeric_limits<int32_t>::max()}) {
      add_rules(table, vocabulary, {.timestamps = 1, .max_initial_timestamp = limit}, -1);
    }
  }
  add_rules(table, {4200, {220, 1900, 1999, 2000}}, usual, -0.01);
  add_rules(table, {51865, {220, 50257, 50363, 50364}}, usual, 0.5);
}

void add_cases(Table& table, Of<calls::TopK>) {
  const std::vector<std::pair<Shape, int64_t>> cases = {
      {{0, 9}, 1},    {{1, 1}, 1},     {{7, 7}, 7},    {{7, 16}, 2},   {{7, 17}, 1},
      {{7, 65}, 33},  {{7, 255}, 1},   {{7, 257}, 3},  {{9, 1025}, 6}, {{1, 2050}, 5},
      {{7, 4100}, 3}, {{7, 51865}, 1}, {{5, 51866}, 6}};
  for (const auto& [shape, k] : cases) {
    table.add("top_k", fmt::format("{} of {}", k, to_string(shape)), shape.count() * (10 + k),
              [shape = shape, k = k](Trial& trial) { check_top_k(trial, shape, k); });
  }
}

void add_cases(Table& table, Of<calls::Sample>) {
  const std::vector<SampleCase> cases = {{19, 12, 1, true},       {19, 3000, 1, true},
                                         {19, 3000, 0.2F, false}, {700, 300, 0.6F, false},
                                         {700, 300, 2, true},     {51865, 8, 0.4F, true}};
  for (const SampleCase& sample : cases) {
    table.add("sample",
              fmt::format("{} draws by {} from {} ids at {}", sample.draws,
                          sample.by_seed ? "seed" : "step", sample.vocabulary, sample.temperature),
              sample.draws * sample.vocabulary * 150,
              [=](Trial& trial) { check_sample(trial, sample); });
  }
}

}  // namespace melisma::check
