#include <algorithm>

#include "check/attention_reference.h"
#include "check/cases.h"

namespace melisma::check {
namespace {

enum class Scores {
  aimed,   ///< One key has a score near 8, and so a large share; the others are near 0.
  random,  ///< Of deviation 1.
  flat,    ///< All 0.
  peaked,  ///< One is near 100, whose exponential overflows.
};

struct AttentionCase {
  int64_t queries;
  int64_t keys;
  int64_t heads = 1;
  Scores scores = Scores::aimed;
  bool causal = false;
  bool biased = false;
  std::vector<int64_t> lengths = {};
  Formats formats = {};
  Layout values = padded;
  int64_t head_size = kUsualHead;
  std::optional<int64_t> reach = {};  ///< Of relative positions.
};

/// The operands of relative positions; null if there are none.
struct PositionOperands {
  const Operand* keys = nullptr;
  const Operand* query_bias = nullptr;
};

/// As for keys that stand for many, keys that are masked, and plain ones.
Array draw_bias(Random& random, int64_t keys) {
  Array bias = random.uniform({keys}, -2, 2);
  bias.values.back() = 7;
  for (int64_t key = 2; key + 1 < keys; key += 7) bias.values[key] = -1000;
  return bias;
}

Expected reference(const Array& q, const Array& k, const Array& v, Row bias,
                   const PositionOperands& positions, const AttentionCase& attention,
                   ops::Precision precision) {
  const bool ragged = !attention.lengths.empty();
  Expected expected;
  std::vector<HeadReference> tables;
  for (int64_t head = 0; attention.reach && head < attention.heads; ++head) {
    const Array table = head_of(*positions.keys, head, 0, positions.keys->shape[0]);
    tables.emplace_back(table, table, Row(), precision);
  }
  int64_t start = 0;
  for (const int64_t queries : ragged ? attention.lengths : std::vector{attention.queries}) {
    const int64_t keys = ragged ? queries : attention.keys;
    std::vector<HeadReference> heads;
    heads.reserve(attention.heads);
    for (int64_t head = 0; head < attention.heads; ++head) {
      heads.emplace_back(head_of(k, head, start, start + keys),
                         head_of(v, head, start, start + keys),
                         bias.empty() ? bias : bias.subspan(start, keys), precision);
    }
    for (int64_t i = 0; i < queries; ++i) {
      for (int64_t head = 0; head < attention.heads; ++head) {
        const Row query = q.row((start + i) * attention.heads + head);
        const int64_t seen = attention.causal ? i + keys - queries + 1 : keys;
        if (!attention.reach) {
          heads[head].attend(query, seen, expected);
          continue;
        }
        std::vector<double> biased(query.size());
        std::ranges::transform(query, positions.query_bias->row(head), biased.begin(), std::plus());
        heads[head].attend(query, seen, tables[head], biased, *attention.reach - i, expected);
      }
    }
    start += queries;
  }
  return expected;
}

void check_attention(Trial& trial, const AttentionCase& attention, ops::Precision precision) {
  const Format& format = attention.formats.x;
  const Shape key_shape = {attention.keys, attention.heads, attention.head_size};
  const Operand& k = trial.input(trial.random.bell(key_shape), format);
  const Operand& v =
      trial.input(trial.random.uniform(key_shape, -1, 1), {format.dtype, attention.values});
  Array queries = trial.random.bell({attention.queries, attention.heads, attention.head_size});
  if (attention.scores != Scores::random) {
    constexpr std::array kGains = {1.0, 0.0, 0.0, 12.0};
    aim_at_keys(queries, k, kGains.at(static_cast<size_t>(attention.scores)));
  }
  const Operand& q = trial.input(std::move(queries), format);
  ops::AttentionOptions options = {attention.lengths, {}, attention.causal, precision};
  Row bias;
  if (attention.biased) {
    const Operand& operand = trial.input(draw_bias(trial.random, attention.keys));
    options.key_bias = operand.tensor;
    bias = operand.values;
  }
  const Operand& out = trial.output(q.shape, attention.formats.out);
  PositionOperands positions;
  if (attention.reach) {
    positions = {&trial.input(trial.random.bell(
                                  {2 * *attention.reach + 1, attention.heads, attention.head_size}),
                              format),
                 &trial.input(trial.random.bell({attention.heads, attention.head_size}, 2))};
  }
  trial.expect(out, reference(q, k, v, bias, positions, attention, precision));
  trial.run([&] {
    if (!attention.reach) return ops::attention(q.tensor, k.tensor, v.tensor, out.tensor, options);
    ops::relative_attention(q.tensor, k.tensor, v.tensor,
                            {positions.keys->tensor, positions.query_bias->tensor}, out.tensor,
                            options);
  });
}

void add_attention(Table& table, const AttentionCase& attention) {
  constexpr std::array kScores = {"aimed", "random", "flat", "peaked"};
  const std::string name = fmt::format(
      "{} queries, {} keys, {} heads, {}{}{}{}, {}{}{}", attention.queries, attention.keys,
      attention.heads, kScores.at(static_cast<size_t>(attention.scores)),
      attention.causal ? ", causal" : "", attention.biased ? ", biased" : "",
      attention.lengths.empty() ? "" : ", lengths " + to_string(Shape(attention.lengths)),
      to_string(attention.formats), attention.values == padded ? "" : ", aligned",
      head_suffix(attention.head_size));
  for (const ops::Precision precision : kPrecisions) {
    table.add(attention.reach ? "relative_attention" : "attention",
              fmt::format("{} {}{}", name_of(precision), name,
                          attention.reach ? fmt::format(", reach {}", *attention.reach) : ""),
              attention.queries * attention.keys * attention.heads * attention.head_size,
              [=](Trial& trial) { check_attention(trial, attention, precision); });
  }
}

/// Aligned rows of f16, as a GPU's tensor cores take them.
void add_aligned(Table& table, AttentionCase attention) {
  attention.formats = {{f16, attention.heads > 1 ? outer_swapped : contiguous}, {f16}};
  attention.values = contiguous;
  add_attention(table, attention);
}

void add_head_size(Table& table, int64_t size) {
  using enum Scores;
  const std::vector<AttentionCase> cases = {
      {1, 1},
      {3, 67, 1, peaked},
      {5, 19, 3, aimed, false, false, {}, {{bf16, padded}, {f16, padded}}},
      {17, 17, 1, random, true, true, {5, 12}},
      {70, 131, 2, aimed, true, true}};
  for (AttentionCase attention : cases) {
    attention.head_size = size;
    add_attention(table, attention);
  }
  add_aligned(table, {.queries = 4, .keys = 35, .heads = 2, .head_size = size});
  add_attention(table,
                {.queries = 375, .keys = 375, .heads = 2, .scores = random, .head_size = size});
}

/// With position keys for `spare` more distances than it needs.
void add_relative(Table& table, AttentionCase attention, int64_t head_size, int64_t spare = 0) {
  attention.head_size = head_size;
  attention.reach =
      spare - 1 +
      (attention.lengths.empty() ? attention.keys : std::ranges::max(attention.lengths));
  add_attention(table, attention);
}

}  // namespace

void add_cases(Table& table, Of<calls::RelativeAttention>) {
  using enum Scores;
  for (const int64_t length : {1, 2, 17, 63, 64, 65, 131})
    add_relative(table, {length, length, 1, random}, 128);
  for (const int64_t size : ops::kHeadSizes) {
    add_relative(table, {19, 19, 2, flat}, size, 70);
    add_relative(table, {22, 22, 1, random, true, true, {5, 0, 1, 16}}, size, 3);
    add_relative(table, {7, 7, 3, aimed, false, false, {}, {{f16, padded}, {bf16, padded}}}, size);
  }
  const auto add_halves = [&](AttentionCase attention, int64_t spare) {  // For tensor cores.
    attention.formats = {{f16}, {f16}};
    attention.values = contiguous;
    add_relative(table, attention, 128, spare);
  };
  for (const Scores scores : {aimed, random, peaked})
    add_halves({22, 22, 1, scores, false, false, {3, 0, 1, 18}}, 2);
  add_halves({5, 5, 1, random}, 0);
  add_halves({33, 33, 2, random}, 0);
  add_halves({200, 200, 1, random, false, false, {65, 3, 130, 2}}, 245);
  add_relative(table, {70, 70, 1, peaked}, 32);
  add_relative(table, {200, 200, 2, random, false, false, {65, 3, 130, 2}}, 128, 245);
  add_relative(table, {375, 375, 2, random}, 128);
}

void add_cases(Table& table, Of<calls::Attention>) {
  using enum Scores;
  for (const int64_t length : {1, 2, 7, 17, 31, 33, 63, 64, 65, 127, 129, 257}) {
    add_attention(table, {length, length});
    add_attention(table, {length, length, 1, random, true});
  }
  for (const Scores scores : {aimed, random, flat, peaked}) {
    add_attention(table, {3, 67, 2, scores});
    add_attention(table, {4, 131, 1, scores, true, true});
    add_attention(table, {22, 22, 1, scores, false, true, {5, 1, 16}});
    add_attention(table, {200, 200, 2, scores, true, false, {65, 3, 130, 2}});
    add_attention(table, {25, 1500, 2, scores, false, true});
  }
  for (const Formats& formats : row_formats()) {
    if (!formats.in_place) add_attention(table, {5, 19, 2, aimed, false, false, {}, formats});
  }
  add_attention(table,
                {5, 19, 3, aimed, false, false, {}, {{f32, outer_swapped}, {f32, outer_swapped}}});
  for (const Scores scores : {aimed, peaked}) {
    add_aligned(table, {4, 131, 1, scores, false, true});
    add_aligned(table, {22, 22, 1, scores, false, true, {5, 1, 16}});
  }
  add_aligned(table, {65, 64, 2, random});
  add_aligned(table, {325, 325, 1, aimed, false, true, {65, 257, 3}});
  add_aligned(table, {1500, 1500, 2, random, false, true});
  add_attention(table, {0, 5});
  add_attention(table, {70, 3, 2});
  add_attention(table, {1, 1500, 6, random});
  add_attention(table, {330, 330, 6, random, false, true, {129, 201}});
  add_attention(table, {1500, 1500});
  for (const int64_t size : other_head_sizes()) add_head_size(table, size);
}

}  // namespace melisma::check
