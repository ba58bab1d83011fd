// From logits to candidate tokens.
#include <algorithm>
#include <bit>
#include <cmath>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/vector_math.h"

MELISMA_KERNELS_BEGIN

namespace {

/// Rows are scanned in pieces of this many logits, most of which one comparison dismisses.
constexpr int64_t kPiece = 256;

/// The sum of exp((x - peak) / temperature).
double mass_of(const float* x, int64_t count, float peak, float temperature = 1) {
  const float scale = std::min(kLog2E / temperature, 1e30F);
  const auto weigh = [&](Floats values) { return exp2((values - peak) * scale); };
  double total = 0;
  for (int64_t i = 0; i < count;) {
    const int64_t end = std::min(count, i + kPiece);
    Floats sum = {};
    for (; i + kLanes <= end; i += kLanes) sum += weigh(load(x + i));
    if (i < end) sum += weigh(load_first(x + i, end - i, kMinusInfinity));
    total += sum_across(sum)[0];
    i = end;
  }
  return total;
}

float* logits_of(const Tensor& logits, int64_t row) {
  return data<float>(logits) + row * logits.stride(0);
}

ops::SearchRow search_row(const Tensor& rows, int64_t index) {
  return load_as<ops::SearchRow>(data<int32_t>(rows) + index * ops::kSearchRowWords);
}

void apply_timestamp_rules(const ops::SearchRow& row, const ops::RuleTokens& tokens, float* x,
                           int64_t count) {
  const int64_t first = tokens.first_timestamp;
  const auto ban = [&](int64_t begin, int64_t end) {
    if (begin < std::min(end, count))
      std::fill(x + begin, x + std::min(end, count), kMinusInfinity);
  };
  x[tokens.no_timestamps] = kMinusInfinity;
  const bool after_timestamp = row.sampled > 0 && row.token >= first;
  const bool segment_closed = after_timestamp && row.sampled > 1 && row.previous_token < first;
  if (after_timestamp) segment_closed ? ban(0, tokens.end) : ban(first, count);
  if (row.last_timestamp >= 0) ban(first, int64_t{row.last_timestamp} + (segment_closed ? 0 : 1));
  if (row.sampled == 0) {
    ban(0, first);
    if (row.max_initial_timestamp >= 0) ban(first + row.max_initial_timestamp + 1, count);
  }
  const float peak = row_max(x + first, count - first);
  if (peak + std::log(mass_of(x + first, count - first, peak)) > row_max(x, first)) ban(0, first);
}

/// Uniform in [0, 1): the finaliser of SplitMix64 over the seed and the step.
double uniform(uint32_t seed, int32_t step) {
  uint64_t z = ((uint64_t{seed} << 32U) | static_cast<uint32_t>(step)) + 0x9E3779B97F4A7C15U;
  z = (z ^ (z >> 30U)) * 0xBF58476D1CE4E5B9U;
  z = (z ^ (z >> 27U)) * 0x94D049BB133111EBU;
  return static_cast<double>((z ^ (z >> 31U)) >> 11U) * 0x1p-53;
}

/// Where the running mass of pieces of `size` passes `left`, which is reduced by the mass before
/// that. If rounding leaves some over, the last piece that has any.
int64_t find_piece(const float* x, int64_t count, int64_t size, float peak, float temperature,
                   double& left) {
  int64_t found = 0;
  for (int64_t i = 0; i < count; i += size) {
    const double mass = mass_of(x + i, std::min(size, count - i), peak, temperature);
    if (mass > 0) found = i;
    if (mass > left) break;
    left -= mass;
  }
  return found;
}

/// The first of the largest. 0 if there are none, or NaN hides it.
int32_t index_of_largest(const float* x, int64_t count) {
  const float* found = std::find(x, x + count, row_max(x, count));
  return found == x + count ? 0 : static_cast<int32_t>(found - x);
}

int32_t best_with_bonuses(const float* x, const float* bonuses, int64_t tokens, int32_t blank) {
  int32_t best = blank == 0 ? 1 : 0;
  float top = x[best] + bonuses[best];
  for (int32_t id = best + 1; id < tokens; ++id) {
    if (x[id] + bonuses[id] <= top || id == blank) continue;
    top = x[id] + bonuses[id];
    best = id;
  }
  return best;
}

/// `bonuses` may be null.
void advance_transducer(const float* x, const float* bonuses, int64_t tokens,
                        const ops::TransducerRules& rules, ops::TransducerRow& row) {
  row.emitted = row.duration = 0;
  if (row.position >= row.end) return;
  int32_t id = index_of_largest(x, tokens);
  const float peak = x[id];
  if (bonuses != nullptr && id != rules.blank)
    id = best_with_bonuses(x, bonuses, tokens, rules.blank);
  row.logprob = x[id] - peak - static_cast<float>(std::log(mass_of(x, tokens, peak)));
  row.emitted = id == rules.blank ? 0 : 1;
  if (row.emitted != 0) row.token = id;
  const bool may_stay = row.emitted != 0 && row.run + 1 < rules.longest_run;
  row.duration = std::max(index_of_largest(x + tokens, rules.durations), may_stay ? 0 : 1);
  row.run = row.duration == 0 ? row.run + 1 : 0;
  row.position += row.duration;
}

}  // namespace

void run(Context& context, const calls::LogitRules& call) {
  const int64_t count = call.logits.extent(1);
  const int64_t words = call.suppressed.extent(1);
  context.parallel_for(call.logits.extent(0), [&](int64_t index, int /*thread*/) {
    const ops::SearchRow row = search_row(call.rows, index);
    float* x = logits_of(call.logits, index);
    if (row.slot < 0 || row.slot >= call.suppressed.extent(0)) {
      std::fill_n(x, count, std::numeric_limits<float>::quiet_NaN());
      return;
    }
    if (row.suppress_blank != 0 && row.sampled == 0) {
      x[call.tokens.blank] = x[call.tokens.end] = kMinusInfinity;
    }
    const uint32_t* suppressed = data<uint32_t>(call.suppressed) + row.slot * words;
    for (int64_t word = 0; word < words; ++word) {
      for (uint32_t bits = suppressed[word]; bits != 0; bits &= bits - 1) {
        const int64_t id = word * 32 + std::countr_zero(bits);
        if (id < count) x[id] = kMinusInfinity;
      }
    }
    if (row.timestamps != 0) apply_timestamp_rules(row, call.tokens, x, count);
  });
}

void run(Context& context, const calls::TopK& call) {
  const int64_t count = call.logits.extent(1);
  const int64_t k = call.ids.extent(1);
  context.parallel_for(call.logits.extent(0), [&](int64_t row, int /*thread*/) {
    const float* x = logits_of(call.logits, row);
    int32_t* ids = data<int32_t>(call.ids) + row * k;
    int64_t held = 0;
    for (int64_t start = 0; start < count; start += kPiece) {
      const int64_t end = std::min(count, start + kPiece);
      if (held == k && row_max(x + start, end - start) <= x[ids[k - 1]]) continue;
      for (int64_t id = start; id < end; ++id) {
        if (held == k && !(x[id] > x[ids[k - 1]])) continue;
        held = std::min(held + 1, k);
        int64_t place = held - 1;
        for (; place > 0 && x[id] > x[ids[place - 1]]; --place) ids[place] = ids[place - 1];
        ids[place] = static_cast<int32_t>(id);
      }
    }
    const float peak = x[ids[0]];
    const auto log_mass = static_cast<float>(std::log(mass_of(x, count, peak)));
    for (int64_t i = 0; i < k; ++i)
      data<float>(call.logprobs)[row * k + i] = x[ids[i]] - peak - log_mass;
  });
}

void run(Context& context, const calls::Sample& call) {
  const int64_t count = call.logits.extent(1);
  const int64_t k = call.ids.extent(1);
  context.parallel_for(call.logits.extent(0), [&](int64_t index, int /*thread*/) {
    const ops::SearchRow row = search_row(call.rows, index);
    if (!(row.temperature > 0)) return;
    const float* x = logits_of(call.logits, index);
    const float peak = row_max(x, count);
    double left = uniform(row.seed, row.sampled) * mass_of(x, count, peak, row.temperature);
    int64_t id = find_piece(x, count, kPiece, peak, row.temperature, left);
    id += find_piece(x + id, std::min(kPiece, count - id), 1, peak, row.temperature, left);
    data<int32_t>(call.ids)[index * k] = static_cast<int32_t>(id);
    data<float>(call.logprobs)[index * k] =
        x[id] - peak - static_cast<float>(std::log(mass_of(x, count, peak)));
  });
}

void run(Context& context, const calls::AdvanceTransducer& call) {
  const int64_t tokens = call.logits.extent(1) - call.rules.durations;
  context.parallel_for(call.rows.extent(0), [&](int64_t index, int /*thread*/) {
    int32_t* words = data<int32_t>(call.rows) + index * ops::kTransducerRowWords;
    auto row = load_as<ops::TransducerRow>(words);
    advance_transducer(logits_of(call.logits, index),
                       call.bonuses ? data<float>(call.bonuses) + index * tokens : nullptr, tokens,
                       call.rules, row);
    store_as(row, words);
  });
}

MELISMA_KERNELS_END
