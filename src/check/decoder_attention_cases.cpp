// cached_attention, and the operators of an AttentionMemory.
#include <algorithm>

#include "check/attention_reference.h"
#include "check/cases.h"

namespace melisma::check {
namespace {

const Operand& index_input(Trial& trial, const std::vector<int64_t>& indices) {
  return trial.input({{std::ssize(indices)}, std::vector<double>(indices.begin(), indices.end())},
                     {i32, indices.size() % 2 == 0 ? contiguous : strided});
}

struct CacheCase {
  std::string name;
  int64_t cache_sequences;
  int64_t cache_positions;
  int64_t heads;
  std::vector<int64_t> sequences;  ///< Of each row.
  std::vector<int64_t> positions;
  int64_t past_sequences = 0;  ///< If not 0, the past of every row is scattered over this many.
  int64_t head_size = kUsualHead;

  bool in_range(size_t row) const {
    return sequences[row] >= 0 && sequences[row] < cache_sequences && positions[row] >= 0 &&
           positions[row] < cache_positions;
  }
  /// The row of the cache, as an Array, with the key (part 0) or value (part 1) of a head.
  int64_t cache_row(int64_t sequence, int64_t position, int64_t part, int64_t head) const {
    return ((sequence * cache_positions + position) * 2 + part) * heads + head;
  }
};

/// Positions that no row has reached hold NaN, as they may in use.
Array draw_cache(Random& random, const CacheCase& step) {
  Array cache = random.uniform(
      {step.cache_sequences, step.cache_positions, 2, step.heads, step.head_size}, -1.7, 1.7);
  for (size_t r = 0; r < step.sequences.size(); ++r) {
    if (!step.in_range(r)) continue;
    const int64_t begin = step.cache_row(step.sequences[r], step.positions[r], 0, 0);
    const int64_t end = step.cache_row(step.sequences[r] + 1, 0, 0, 0);
    std::fill(cache.values.begin() + begin * step.head_size,
              cache.values.begin() + end * step.head_size, kNan);
  }
  return cache;
}

Array draw_ancestry(Random& random, const CacheCase& step) {
  Array ancestry({step.cache_sequences, step.cache_positions}, 0);
  for (int64_t sequence = 0; sequence < step.cache_sequences; ++sequence) {
    for (int64_t position = 0; position < step.cache_positions; ++position) {
      const bool scattered = step.past_sequences > 0 && position < step.positions[0];
      ancestry.row(sequence)[position] =
          static_cast<double>(scattered ? random.below(step.past_sequences) : sequence);
    }
  }
  return ancestry;
}

Expected attend_to_cache(const CacheCase& step, const Array& qkv, const Array& ancestry,
                         const Array& cache, Precision precision) {
  Expected expected;
  for (int64_t r = 0; r < std::ssize(step.sequences); ++r) {
    if (!step.in_range(r)) {
      expected.insert(expected.end(), step.heads * step.head_size, {kNan});
      continue;
    }
    const int64_t keys = step.positions[r] + 1;
    for (int64_t head = 0; head < step.heads; ++head) {
      Array k({keys, step.head_size}, 0);
      Array v = k;
      for (int64_t p = 0; p < keys; ++p) {
        const auto source = static_cast<int64_t>(ancestry.row(step.sequences[r])[p]);
        std::ranges::copy(cache.row(step.cache_row(source, p, 0, head)), k.row(p).begin());
        std::ranges::copy(cache.row(step.cache_row(source, p, 1, head)), v.row(p).begin());
      }
      HeadReference(k, v, {}, precision).attend(qkv.row(r * 3 * step.heads + head), keys, expected);
    }
  }
  return expected;
}

void check_cached(Trial& trial, const CacheCase& step, DType cache_type, const Formats& formats) {
  const int64_t rows = std::ssize(step.sequences);
  const Operand& qkv =
      trial.input(trial.random.bell({rows, 3, step.heads, step.head_size}), formats.x);
  const Operand& sequences = index_input(trial, step.sequences);
  const Operand& positions = index_input(trial, step.positions);
  const Operand& ancestry = trial.input(draw_ancestry(trial.random, step), {i32});
  const Operand& cache =
      trial.input(draw_cache(trial.random, step), {cache_type, formats.out.layout});
  const Operand& out = trial.output({rows, step.heads, step.head_size}, formats.out);
  Array stored(cache.shape, cache.values);
  for (int64_t r = 0; r < rows; ++r) {
    if (!step.in_range(r)) continue;
    const int64_t to = step.cache_row(step.sequences[r], step.positions[r], 0, 0);
    std::copy_n(qkv.row((r * 3 + 1) * step.heads).data(), 2 * step.heads * step.head_size,
                stored.row(to).data());
  }
  trial.expect(cache, exactly(stored.values));
  trial.expect(out, attend_to_cache(step, qkv, ancestry, stored,
                                    cache_type == f16 ? Precision::f16 : Precision::f32));
  trial.run([&] {
    ops::cached_attention(qkv.tensor, sequences.tensor, positions.tensor, ancestry.tensor,
                          cache.tensor, out.tensor);
  });
}

void add_cached(Table& table, const CacheCase& step, const Formats& formats = {}) {
  for (const DType cache_type : {f32, f16}) {
    table.add("cached_attention",
              fmt::format("{} cache, {}, {}{}", name_of(cache_type), step.name, to_string(formats),
                          head_suffix(step.head_size)),
              step.cache_sequences * step.cache_positions * step.heads * step.head_size * 4,
              [=](Trial& trial) { check_cached(trial, step, cache_type, formats); });
  }
}

struct MemoryCase {
  int64_t heads;
  std::vector<int64_t> keys;   ///< In each slot; 0 leaves it empty. Odd counts have a key bias.
  std::vector<int64_t> slots;  ///< Of each row.
  Formats formats = {};
  double gain = 1;  ///< See aim_at_keys.
  int64_t head_size = kUsualHead;
};

/// The operands of every slot of an AttentionMemory.
class MemoryContent {
 public:
  MemoryContent(Trial& trial, const MemoryCase& memory, Precision precision)
      : device_(trial.device()),
        heads_(memory.heads),
        head_size_(memory.head_size),
        precision_(precision) {
    for (const int64_t keys : memory.keys) slots_.push_back(draw(trial, keys, memory.formats.x));
    earlier_ = draw(trial, std::ranges::max(memory.keys) + 1, {});
  }

  bool holds(int64_t slot) const {
    return slot >= 0 && slot < std::ssize(slots_) && keys(slot).shape[0] > 0;
  }
  const Array& keys(int64_t slot) const { return *slots_[slot].k; }

  HeadReference reference(int64_t slot, int64_t head) const {
    const Slot& content = slots_[slot];
    const int64_t count = content.k->shape[0];
    return {head_of(*content.k, head, 0, count), head_of(*content.v, head, 0, count),
            content.bias ? Row(content.bias->values) : Row(), precision_};
  }

  /// Each slot in use has held a longer input first, of which nothing may remain.
  ops::AttentionMemory stored() const {
    ops::AttentionMemory memory = ops::make_memory(device_, std::ssize(slots_), heads_,
                                                   earlier_.k->shape[0], precision_, head_size_);
    for (int64_t slot = 0; slot < memory.slots; ++slot) {
      if (!holds(slot)) continue;
      for (const Slot& content : {earlier_, slots_[slot]}) {
        ops::store_memory(content.k->tensor, content.v->tensor,
                          content.bias ? content.bias->tensor : Tensor(), memory, slot);
      }
    }
    return memory;
  }

 private:
  struct Slot {
    const Operand* k = nullptr;
    const Operand* v = nullptr;
    const Operand* bias = nullptr;
  };

  Slot draw(Trial& trial, int64_t keys, const Format& format) const {
    const Shape shape = {keys, heads_, head_size_};
    return {&trial.input(trial.random.bell(shape), format),
            &trial.input(trial.random.uniform(shape, -1, 1), format),
            keys % 2 == 1 ? &trial.input(trial.random.uniform({keys}, -3, 3)) : nullptr};
  }

  Device device_;
  int64_t heads_;
  int64_t head_size_;
  Precision precision_;
  std::vector<Slot> slots_;
  Slot earlier_;
};

void check_memory_attention(Trial& trial, const MemoryCase& memory, Precision precision) {
  const MemoryContent content(trial, memory, precision);
  const int64_t rows = std::ssize(memory.slots);
  Array queries = trial.random.bell({rows, memory.heads, memory.head_size});
  for (int64_t r = 0; r < rows; ++r) {
    if (!content.holds(memory.slots[r])) continue;
    Array aimed = queries;
    aim_at_keys(aimed, content.keys(memory.slots[r]), memory.gain);
    std::copy_n(aimed.row(r * memory.heads).data(), memory.heads * memory.head_size,
                queries.row(r * memory.heads).data());
  }
  const Operand& q = trial.input(std::move(queries), memory.formats.x);
  const Operand& slots = index_input(trial, memory.slots);
  const Operand& out = trial.output(q.shape, memory.formats.out);
  Expected expected;
  for (int64_t r = 0; r < q.rows(); ++r) {
    const int64_t slot = memory.slots[r / memory.heads];
    if (content.holds(slot)) {
      content.reference(slot, r % memory.heads).attend(q.row(r), memory.keys[slot], expected);
    } else {
      expected.insert(expected.end(), memory.head_size, {kNan});
    }
  }
  trial.expect(out, std::move(expected));
  trial.run([&] { ops::memory_attention(q.tensor, content.stored(), slots.tensor, out.tensor); });
}

/// The last head of the last slot, but for its last few keys.
void check_memory_scores(Trial& trial, const MemoryCase& memory, Precision precision) {
  const MemoryContent content(trial, memory, precision);
  const int64_t slot = std::ssize(memory.keys) - 1;
  const int64_t head = memory.heads - 1;
  const int64_t keys = memory.keys[slot] - memory.keys[slot] / 16;
  const Operand& q = trial.input(trial.random.bell({std::ssize(memory.slots), memory.head_size}),
                                 memory.formats.x);
  const Operand& out = trial.output({q.rows(), keys}, {f32, memory.formats.out.layout});
  const HeadReference reference = content.reference(slot, head);
  const auto inspect = [&] {
    Expected expected;
    for (int64_t r = 0; r < q.rows(); ++r) {
      const Expected scores = reference.scores(q.row(r), keys);
      double shift = 0;  // The constant that is left open.
      for (int64_t key = 0; key < keys; ++key) shift += out.result.row(r)[key] - scores[key].value;
      shift /= static_cast<double>(keys);
      require(std::abs(shift) < 100, "a row of scores is not finite, or is far off");
      for (const Bounded& score : scores) expected.push_back({score.value + shift, score.bound});
    }
    out.compare(expected);
  };
  trial.expect_anything(out);
  trial.run([&] { ops::memory_scores(q.tensor, content.stored(), slot, head, out.tensor); },
            inspect);
}

void add_memory(Table& table, const MemoryCase& memory) {
  const int64_t work = (std::ssize(memory.slots) + 4) * memory.heads *
                       std::ranges::max(memory.keys) * memory.head_size;
  for (const Precision precision : kPrecisions) {
    const std::string name =
        fmt::format("{} {} rows, {} heads, keys {}, gain {}, {}{}", name_of(precision),
                    memory.slots.size(), memory.heads, to_string(Shape(memory.keys)), memory.gain,
                    to_string(memory.formats), head_suffix(memory.head_size));
    table.add("memory_attention", name, work,
              [=](Trial& trial) { check_memory_attention(trial, memory, precision); });
    table.add("memory_scores", name, work,
              [=](Trial& trial) { check_memory_scores(trial, memory, precision); });
  }
}

}  // namespace

void add_cases(Table& table, Of<calls::CachedAttention>) {
  const CacheCase beams = {"beams that share a past", 4, 12, 2, {2, 0, 1}, {9, 9, 9}, 4};
  add_cached(table, beams);
  add_cached(table, beams, {{f16, unaligned}, {f16, unaligned}});
  add_cached(table, beams, {{bf16}, {bf16}});
  add_cached(table, {"no rows", 1, 4, 1, {}, {}});
  add_cached(table, {"the first token", 1, 1, 1, {0}, {0}});
  add_cached(table, {"one row with a past", 1, 75, 2, {0}, {70}});
  add_cached(table, {"two prompts at once", 2, 8, 3, {1, 1, 1, 1, 0, 0}, {0, 1, 2, 3, 6, 7}});
  add_cached(table, {"indices out of range", 2, 5, 2, {0, 2, -1, 1, 0}, {5, 1, 1, 4, -1}});
  add_cached(
      table,
      {"rows of many lengths", 8, 66, 2, {0, 1, 2, 3, 4, 5, 6, 7}, {6, 7, 8, 15, 16, 32, 63, 64}});
  add_cached(table, {"five beams at the last position",
                     5,
                     448,
                     6,
                     {0, 1, 2, 3, 4},
                     std::vector<int64_t>(5, 447),
                     5});
  CacheCase prompt = {"a long prompt", 1, 448, 2, std::vector<int64_t>(227, 0), {}};
  for (int64_t position = 0; position < 227; ++position) prompt.positions.push_back(position);
  add_cached(table, prompt);
  for (const int64_t size : other_head_sizes()) {
    CacheCase sized = beams;
    sized.head_size = size;
    add_cached(table, sized);
    add_cached(table, sized, {{f16, unaligned}, {f16, unaligned}});
    add_cached(table, {"one row with a long past", 1, 140, 2, {0}, {133}, 0, size});
    add_cached(table, {"an index out of range", 1, 5, 2, {0, 1}, {2, 1}, 0, size});
  }
}

// A memory is seen only by reading it, so each of the cases below does that in both ways.

void add_cases(Table& table, Of<calls::MakeMemory>) {
  for (const int64_t size : ops::kHeadSizes) {  // Slots that are empty, and out of range.
    add_memory(table, {2, {5, 0, 18}, {2, 2, 0, 1, 3, -1, 2}, {}, 1, size});
  }
}

void add_cases(Table& table, Of<calls::StoreMemory>) {
  for (const int64_t keys : {1, 2, 15, 16, 17, 63, 64, 65, 127, 129, 258}) {
    add_memory(table, {1, {keys}, {0, 0}});
  }
  add_memory(table, {2, {9, 20}, {1, 0, 0}, {{f16, padded}, {f16, padded}}});
  for (const int64_t size : ops::kHeadSizes) {
    add_memory(table, {2, {9, 20}, {1, 0, 0}, {{bf16, unaligned}, {bf16, unaligned}}, 1, size});
  }
}

void add_cases(Table& table, Of<calls::MemoryAttention>) {
  for (const int rows : {0, 1, 3, 4, 5, 6, 7, 9, 13, 70, 261}) {
    add_memory(table, {1, {35}, std::vector<int64_t>(rows, 0)});
  }
  add_memory(table, {6, {301, 1500}, {1, 1, 1, 1, 1, 0, 0, 1}});
  // So many heads that a GPU does not split their keys.
  add_memory(table, {256, {300, 257, 20, 129}, {0, 1, 2, 3}});
  for (const int64_t size : other_head_sizes()) {
    add_memory(table, {1, {15}, std::vector<int64_t>(13, 0), {}, 1, size});
    add_memory(table, {2, {65, 375}, {1, 1, 0}, {}, 1, size});
  }
}

void add_cases(Table& table, Of<calls::MemoryScores>) {
  for (const double gain : {0.0, 0.2, 12.0}) {
    add_memory(table, {1, {70, 33}, {0, 1, 1}, {}, gain});
    add_memory(table, {1, {1500}, {0, 0, 0}, {}, gain});
  }
}

}  // namespace melisma::check
