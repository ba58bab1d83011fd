// Operators for producing tokens one step at a time. Whatever changes from step to step (tokens,
// positions, scores, done flags) is read from device memory, so consecutive steps issue the same
// calls and nothing need be uploaded between them. The conventions of ops.h apply.
//
// A "row" is one token being processed. Index arguments are i32 [rows] of any stride. The host
// cannot check their values: a row with one out of range gives NaN and touches no cache.
#pragma once

#include <cstdint>

#include "melisma/export.h"
#include "melisma/ops.h"

namespace melisma::ops {

// ---- Attention over the tokens so far ----

/// Stores each row's key and value at cache[sequences[r], positions[r]], then attends row r to
/// positions 0..positions[r], reading position p from sequence ancestry[sequences[r], p]. Beams
/// thus share their past without copying it.
///   qkv       floating [rows, 3, heads, head size], contiguous: query, key, value
///   cache     f32 or f16 [sequences, positions, 2, heads, head size], contiguous
///   ancestry  i32 [sequences, positions], contiguous
///   out       floating [rows, heads, head size], contiguous
MELISMA_EXPORT void cached_attention(const Tensor& qkv, const Tensor& sequences,
                                     const Tensor& positions, const Tensor& ancestry,
                                     const Tensor& cache, const Tensor& out);

// ---- Attention over an encoder's output ----

/// Slots that each hold the keys, values and key biases of one encoded input.
struct AttentionMemory {
  int64_t slots = 0;
  int64_t heads = 0;
  int64_t max_keys = 0;
  Precision precision = Precision::f32;
  int64_t head_size = 0;
  Tensor storage;  ///< The layout is the device's own.
};

/// Every slot starts empty; attending to an empty slot gives NaN. head_size is one of kHeadSizes.
MELISMA_EXPORT AttentionMemory make_memory(const Device& device, int64_t slots, int64_t heads,
                                           int64_t max_keys, Precision precision,
                                           int64_t head_size = 64);
/// Replaces a slot. k and v are floating [keys, heads, head size] with contiguous rows; key_bias is
/// contiguous f32 [keys], or no tensor.
MELISMA_EXPORT void store_memory(const Tensor& k, const Tensor& v, const Tensor& key_bias,
                                 const AttentionMemory& memory, int64_t slot);
/// Attends row r of q to slot slots[r]. q and out are floating [rows, heads, head size] with
/// contiguous rows. Adjacent rows with the same slot read it once.
MELISMA_EXPORT void memory_attention(const Tensor& q, const AttentionMemory& memory,
                                     const Tensor& slots, const Tensor& out);
/// One head's scores before the softmax, up to a constant for each row: q floating
/// [rows, head size] -> out f32 [rows, n], for the slot's first n keys. Contiguous rows.
MELISMA_EXPORT void memory_scores(const Tensor& q, const AttentionMemory& memory, int64_t slot,
                                  int64_t head, const Tensor& out);

// ---- Choosing tokens ----

/// The state of one hypothesis. A table of them is a contiguous i32 tensor [rows, kSearchRowWords].
struct SearchRow {
  // Set when the search starts.
  int32_t sequence = 0;    ///< Its place in the cache of cached_attention.
  int32_t slot = 0;        ///< Its slot in the AttentionMemory and its row of suppressed tokens.
  int32_t beam = 0;        ///< Its index among the adjacent rows that compete with it.
  int32_t beams = 1;       ///< How many those are; 1 for greedy search and for sampling.
  int32_t timestamps = 0;  ///< Non-zero applies the timestamp rules.
  int32_t suppress_blank = 0;
  int32_t max_initial_timestamp = -1;  ///< In timestamp steps; negative is no limit.
  float temperature = 0;
  uint32_t seed = 0;

  // Rewritten by advance_search.
  int32_t token = 0;  ///< The next step's input.
  int32_t position = 0;
  int32_t cell = 0;  ///< Goes up by one with `position`: the caller's index for data kept by token.
  int32_t sampled = 0;          ///< Tokens chosen so far; `token` is the last of them.
  int32_t previous_token = -1;  ///< The one chosen before `token`.
  int32_t last_timestamp = -1;  ///< The latest timestamp token chosen.
  float score = 0;              ///< The sum of the chosen tokens' log-probabilities.
  float logprob = 0;            ///< Of `token`. NaN reports logits that were not finite.
  int32_t parent = 0;           ///< The `beam` of the row that this one extends.
  /// Non-zero if the hypothesis that this row held before the step ended in it, with `end_score`.
  /// A row with no rivals then stays as it is; a beam goes on with another hypothesis.
  int32_t ended = 0;
  float end_score = 0;
};

inline constexpr int64_t kSearchRowWords = sizeof(SearchRow) / sizeof(int32_t);
inline constexpr int kMaxBeams = 32;

/// The ids that the rules turn on. Text ids lie below `end`; timestamps run to the last id.
struct RuleTokens {
  int32_t blank = 0;
  int32_t end = 0;
  int32_t no_timestamps = 0;
  int32_t first_timestamp = 0;
};

/// Sets to minus infinity, in f32 logits [rows, vocabulary] with contiguous rows, whatever
/// Whisper's rules forbid each row. Bit t % 32 of suppressed[slot, t / 32], a contiguous i32
/// tensor, bans id t.
MELISMA_EXPORT void apply_logit_rules(const Tensor& rows, const Tensor& suppressed,
                                      const RuleTokens& tokens, const Tensor& logits);

/// Each row's k largest logits, best first and lowest id first among equals: ids i32 [rows, k] and
/// their log-softmax f32 [rows, k], both contiguous. NaN or plus infinity in a row makes those NaN.
MELISMA_EXPORT void top_k(const Tensor& logits, const Tensor& ids, const Tensor& logprobs);

/// For each row whose temperature is above 0, replaces the first id with a draw from
/// softmax(logits / temperature), and the first log-probability with that id's at temperature 1.
/// The draw depends on the row's `seed` and `sampled` alone.
MELISMA_EXPORT void sample(const Tensor& logits, const Tensor& rows, const Tensor& ids,
                           const Tensor& logprobs);

/// Moves every row on by one token. A row with no rivals takes its first candidate. B beams offer
/// B + 1 candidates each; going down them by total score, `tokens.end` marks its parent as ended
/// and any other becomes the next beam, until there are B. Each beam takes over its parent's row of
/// `ancestry` (as in cached_attention) up to the parent's position; the rest of the row is kept.
MELISMA_EXPORT void advance_search(const Tensor& ids, const Tensor& logprobs,
                                   const RuleTokens& tokens, const Tensor& rows,
                                   const Tensor& ancestry);

// ---- A transducer's greedy search ----

/// The state of one search. A table of them is a contiguous i32 tensor [rows, kTransducerRowWords].
struct TransducerRow {
  int32_t position = 0;  ///< In the encoder's output, however the caller numbers that.
  int32_t end = 0;       ///< The search is over once `position` has come to this.
  int32_t token = 0;     ///< The latest that was not the blank.
  int32_t emitted = 0;   ///< Non-zero if the last step chose `token`.
  int32_t duration = 0;  ///< The positions that the last step moved on by.
  int32_t run = 0;       ///< The tokens chosen at `position` so far.
  float logprob = 0;     ///< Of the last step's choice. NaN reports logits that were not finite.
};

inline constexpr int64_t kTransducerRowWords = sizeof(TransducerRow) / sizeof(int32_t);

struct TransducerRules {
  int32_t blank = 0;
  int32_t durations = 0;     ///< The last so many logits are for moving on by 0, 1, 2, ...
  int32_t longest_run = 10;  ///< So many tokens at one position move the search on.
};

/// Moves every search that is not over on by its likeliest token and duration, the first among
/// equals; a blank moves it by at least 1. logits is f32 [rows, tokens + durations] with contiguous
/// rows. Unless the blank is likeliest, `bonuses`, contiguous finite f32 [rows, tokens] or no
/// tensor, are added for the choice among the other tokens, and do not count in `logprob`.
MELISMA_EXPORT void advance_transducer(const Tensor& logits, const Tensor& bonuses,
                                       const TransducerRules& rules, const Tensor& rows);

}  // namespace melisma::ops
