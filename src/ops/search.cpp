// The operators that choose tokens.
#include "core/arithmetic.h"
#include "melisma/decoding_ops.h"
#include "ops/checker.h"

namespace melisma::ops {
namespace {

void check_logits(Checker& check, const Tensor& logits) {
  check("logits", logits).type(DType::f32).shape({kAny, kAny}).contiguous_rows();
  check.that(logits.extent(1) <= INT32_MAX, "under 2^31 logits in a row", logits.extent(1));
}

void check_rows(Checker& check, const Tensor& rows, int64_t count) {
  check("rows", rows).type(DType::i32).shape({count, kSearchRowWords}).contiguous();
}

void check_candidates(Checker& check, const Tensor& ids, const Tensor& logprobs, int64_t rows,
                      int64_t most) {
  check("ids", ids).type(DType::i32).shape({rows, kAny}).contiguous();
  check("logprobs", logprobs).type(DType::f32).shape(ids.shape()).contiguous().apart_from(ids);
  check.that(ids.extent(1) > 0 && ids.extent(1) <= most,
             "from one candidate a row to one for each logit", ids.extent(1));
}

}  // namespace

void apply_logit_rules(const Tensor& rows, const Tensor& suppressed, const RuleTokens& tokens,
                       const Tensor& logits) {
  Checker check("apply_logit_rules");
  check_logits(check, logits);
  check_rows(check, rows, logits.extent(0));
  const int64_t vocabulary = logits.extent(1);
  check("suppressed", suppressed)
      .type(DType::i32)
      .shape({kAny, divide_up(vocabulary, 32)})
      .contiguous();
  for (const int32_t id :
       {tokens.blank, tokens.end, tokens.no_timestamps, tokens.first_timestamp}) {
    check.that(id >= 0 && id < vocabulary, "rule tokens within the vocabulary", id);
  }
  check.run(logits, calls::LogitRules{rows, suppressed, tokens, logits});
}

void top_k(const Tensor& logits, const Tensor& ids, const Tensor& logprobs) {
  Checker check("top_k");
  check_logits(check, logits);
  check_candidates(check, ids, logprobs, logits.extent(0), logits.extent(1));
  check("logprobs", logprobs).apart_from(logits);
  check.run(ids, calls::TopK{logits, ids, logprobs});
}

void sample(const Tensor& logits, const Tensor& rows, const Tensor& ids, const Tensor& logprobs) {
  Checker check("sample");
  check_logits(check, logits);
  check_rows(check, rows, logits.extent(0));
  check_candidates(check, ids, logprobs, logits.extent(0), logits.extent(1));
  check.run(ids, calls::Sample{logits, rows, ids, logprobs});
}

void advance_search(const Tensor& ids, const Tensor& logprobs, const RuleTokens& tokens,
                    const Tensor& rows, const Tensor& ancestry) {
  Checker check("advance_search");
  check_rows(check, rows, kAny);
  check_candidates(check, ids, logprobs, rows.extent(0), INT32_MAX);
  check("ancestry", ancestry).type(DType::i32).shape({kAny, kAny}).contiguous();
  check.run(rows, calls::AdvanceSearch{ids, logprobs, tokens, rows, ancestry});
}

void advance_transducer(const Tensor& logits, const Tensor& bonuses, const TransducerRules& rules,
                        const Tensor& rows) {
  Checker check("advance_transducer");
  check_logits(check, logits);
  const int64_t tokens = logits.extent(1) - rules.durations;
  check.that(rules.durations >= 0 && tokens >= 2, "durations that leave two logits for tokens",
             rules.durations);
  check.that(rules.blank >= 0 && rules.blank < tokens, "a blank among the tokens", rules.blank);
  check.that(rules.longest_run >= 1, "longest_run to be 1 or more", rules.longest_run);
  if (bonuses)
    check("bonuses", bonuses).type(DType::f32).shape({logits.extent(0), tokens}).contiguous();
  check("rows", rows).type(DType::i32).shape({logits.extent(0), kTransducerRowWords}).contiguous();
  check.run(rows, calls::AdvanceTransducer{logits, bonuses, rules, rows});
}

}  // namespace melisma::ops
