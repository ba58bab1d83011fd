#include <cstddef>

#include "backends/gpu/operators.h"
#include "core/arithmetic.h"
#include "core/fail.h"

namespace melisma::gpu {
namespace {

#define MELISMA_AGREES(field) (offsetof(Hypothesis, field) == offsetof(ops::SearchRow, field))
static_assert(sizeof(Hypothesis) == sizeof(ops::SearchRow) && MELISMA_AGREES(temperature) &&
              MELISMA_AGREES(token) && MELISMA_AGREES(score) && MELISMA_AGREES(end_score));
#undef MELISMA_AGREES
static_assert(sizeof(Transduction) == sizeof(ops::TransducerRow) &&
              offsetof(Transduction, logprob) == offsetof(ops::TransducerRow, logprob));
static_assert(kMaxBeams == ops::kMaxBeams);

/// The arguments that the four operators draw from. Those that one lacks are absent.
struct Search {
  Tensor logits = {};
  Tensor rows = {};
  Tensor ids = {};
  Tensor logprobs = {};
  Tensor table = {};
  ops::RuleTokens tokens = {};
};

SearchParams params_of(const Search& search) {
  const auto extent = [](const Tensor& tensor, int axis) {
    return tensor ? narrow(tensor.extent(axis)) : 0;
  };
  return {.logits = search.logits ? rows_of(search.logits) : Rows{},
          .rows = search.rows.offset(),
          .ids = search.ids.offset(),
          .logprobs = search.logprobs.offset(),
          .table = search.table.offset(),
          .table_rows = extent(search.table, 0),
          .table_columns = extent(search.table, 1),
          .count = extent(search.logits ? search.logits : search.rows, 0),
          .vocabulary = extent(search.logits, 1),
          .parts = narrow(divide_up(extent(search.logits, 1), kHeldWidth)),
          .candidates = extent(search.ids, 1),
          .blank = search.tokens.blank,
          .end = search.tokens.end,
          .no_timestamps = search.tokens.no_timestamps,
          .first_timestamp = search.tokens.first_timestamp};
}

/// Kernels compare ids as f32.
void require_exact_ids(std::string_view op, const Tensor& logits) {
  if (logits.extent(1) > 1 << 24) {
    fail(ErrorKind::device, "{}: a GPU takes up to 2^24 logits in a row, got {}", op,
         logits.extent(1));
  }
}

}  // namespace

void run(Queue& queue, const calls::LogitRules& call) {
  const SearchParams params = params_of(
      {.logits = call.logits, .rows = call.rows, .table = call.suppressed, .tokens = call.tokens});
  const int64_t parts = int64_t{params.count} * params.parts;
  Memory& summaries = queue.scratch(parts * sizeof(Summary));
  queue.launch(kernel::logit_rules, parts, {call.rows, call.suppressed, call.logits, summaries},
               params);
  queue.launch(kernel::prefer_timestamps, parts, {call.rows, summaries, call.logits}, params);
}

void run(Queue& queue, const calls::TopK& call) {
  require_exact_ids("top_k", call.logits);
  const SearchParams params =
      params_of({.logits = call.logits, .ids = call.ids, .logprobs = call.logprobs});
  const int64_t parts = int64_t{params.count} * params.parts;
  const int64_t listed = parts * std::min<int>(params.candidates, kHeldWidth);
  Memory& ids = queue.scratch(listed * sizeof(int32_t));
  Memory& logits = queue.scratch(listed * sizeof(float));
  Memory& summaries = queue.scratch(parts * sizeof(Summary));
  queue.launch(kernel::shortlist, parts, {call.logits, ids, logits, summaries}, params);
  queue.launch(kernel::top_k, params.count, {ids, logits, summaries, call.ids, call.logprobs},
               params);
}

void run(Queue& queue, const calls::Sample& call) {
  const SearchParams params = params_of(
      {.logits = call.logits, .rows = call.rows, .ids = call.ids, .logprobs = call.logprobs});
  queue.launch(kernel::sample, params.count, {call.logits, call.rows, call.ids, call.logprobs},
               params);
}

void run(Queue& queue, const calls::AdvanceSearch& call) {
  const SearchParams params = params_of({.rows = call.rows,
                                         .ids = call.ids,
                                         .logprobs = call.logprobs,
                                         .table = call.ancestry,
                                         .tokens = call.tokens});
  queue.launch(kernel::advance_search, params.count,
               {call.ids, call.logprobs, call.rows, call.ancestry}, params);
}

void run(Queue& queue, const calls::AdvanceTransducer& call) {
  require_exact_ids("advance_transducer", call.logits);
  const ops::TransducerRules& rules = call.rules;
  queue.launch(kernel::advance_transducer, call.rows.extent(0),
               {call.logits, call.bonuses, call.rows},
               {rows_of(call.logits), offset_or_none(call.bonuses), call.rows.offset(),
                narrow(call.logits.extent(1) - rules.durations), rules.blank, rules.durations,
                rules.longest_run});
}

}  // namespace melisma::gpu
