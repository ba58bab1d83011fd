#include <fmt/ranges.h>

#include <algorithm>

#include "melisma/decoding_ops.h"
#include "ops/checker.h"

namespace melisma::ops {
namespace {

void check_head_size(const Checker& check, int64_t size) {
  if (std::ranges::find(kHeadSizes, size) != kHeadSizes.end()) return;
  check.reject(fmt::format("the head size to be one of {}", fmt::join(kHeadSizes, ", ")),
               std::to_string(size));
}

void check_keys(Checker& check, const Tensor& k, const Tensor& v, const Tensor& bias, int64_t heads,
                int64_t head_size) {
  check("k", k).floating().shape({kAny, heads, head_size}).contiguous_rows();
  check("v", v).floating().shape(k.shape()).contiguous_rows();
  if (bias) check("key_bias", bias).type(DType::f32).shape({k.extent(0)}).contiguous();
}

void check_index(const Checker& check, std::string_view name, int64_t index, int64_t count) {
  if (index < 0 || index >= count) {
    check.reject(fmt::format("a {} below {}", name, count), std::to_string(index));
  }
}

void check_attention(Checker& check, const calls::Attention& call) {
  const auto& [q, k, v, out, options] = call;
  check("q", q).floating().shape({kAny, kAny, kAny}).contiguous_rows();
  check_head_size(check, q.extent(2));
  check_keys(check, k, v, options.key_bias, q.extent(1), q.extent(2));
  check("out", out)
      .floating()
      .shape(q.shape())
      .contiguous_rows()
      .apart_from(q)
      .apart_from(k)
      .apart_from(v);
  const int64_t queries = q.extent(0);
  const int64_t keys = k.extent(0);
  check.that(keys > 0 || queries == 0, "at least one key", keys);
  check.that(!options.causal || keys >= queries, "no fewer keys than queries when causal", keys);
  if (!options.lengths.empty()) {
    int64_t total = 0;
    for (const int64_t length : options.lengths) {
      check.that(length >= 0 && length <= queries, "lengths from 0 to the number of queries",
                 length);
      total += length;
    }
    check.that(total == queries && total == keys, "lengths that sum to the queries and to the keys",
               total);
  }
}

}  // namespace

void attention(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& out,
               const AttentionOptions& options) {
  Checker check("attention");
  const calls::Attention call{q, k, v, out, options};
  check_attention(check, call);
  check.run(out, call);
}

void relative_attention(const Tensor& q, const Tensor& k, const Tensor& v,
                        const RelativePositions& positions, const Tensor& out,
                        const AttentionOptions& options) {
  Checker check("relative_attention");
  const calls::Attention call{q, k, v, out, options};
  check_attention(check, call);
  check("k", k).shape(q.shape());
  const auto table = check("position keys", positions.keys);
  table.floating().shape({kAny, q.extent(1), q.extent(2)}).contiguous_rows();
  const int64_t longest = options.lengths.empty() ? q.extent(0) : std::ranges::max(options.lengths);
  if (positions.keys.extent(0) % 2 == 0 || positions.keys.extent(0) < 2 * longest - 1)
    table.reject(fmt::format("of an odd number of rows, {} or more", 2 * longest - 1));
  check("query_bias", positions.query_bias)
      .type(DType::f32)
      .shape({q.extent(1), q.extent(2)})
      .contiguous();
  check("out", out).apart_from(positions.keys).apart_from(positions.query_bias);
  check.run(out, calls::RelativeAttention{call, positions});
}

void cached_attention(const Tensor& qkv, const Tensor& sequences, const Tensor& positions,
                      const Tensor& ancestry, const Tensor& cache, const Tensor& out) {
  Checker check("cached_attention");
  check("qkv", qkv).floating().shape({kAny, 3, kAny, kAny}).contiguous();
  const int64_t rows = qkv.extent(0);
  const int64_t heads = qkv.extent(2);
  const int64_t head_size = qkv.extent(3);
  check_head_size(check, head_size);
  check("sequences", sequences).type(DType::i32).shape({rows});
  check("positions", positions).type(DType::i32).shape({rows});
  check("cache", cache).shape({kAny, kAny, 2, heads, head_size}).contiguous().apart_from(qkv);
  if (cache.dtype() != DType::f32 && cache.dtype() != DType::f16)
    check("cache", cache).reject("f32 or f16");
  check("ancestry", ancestry)
      .type(DType::i32)
      .shape({cache.extent(0), cache.extent(1)})
      .contiguous();
  check("out", out)
      .floating()
      .shape({rows, heads, head_size})
      .contiguous()
      .apart_from(qkv)
      .apart_from(cache);
  check.run(out, calls::CachedAttention{qkv, sequences, positions, ancestry, cache, out});
}

AttentionMemory make_memory(const Device& device, int64_t slots, int64_t heads, int64_t max_keys,
                            Precision precision, int64_t head_size) {
  const Checker check("make_memory");
  check.that(slots > 0 && slots <= 65536, "1 to 65536 slots", slots);
  check.that(heads > 0 && heads <= 1024, "1 to 1024 heads", heads);
  check.that(max_keys > 0 && max_keys <= 1048576, "1 to 1048576 keys", max_keys);
  check_head_size(check, head_size);
  AttentionMemory memory{slots, heads, max_keys, precision, head_size, {}};
  device.backend().run(calls::MakeMemory{device, memory});
  return memory;
}

void store_memory(const Tensor& k, const Tensor& v, const Tensor& key_bias,
                  const AttentionMemory& memory, int64_t slot) {
  Checker check("store_memory");
  check("memory", memory.storage);
  check_keys(check, k, v, key_bias, memory.heads, memory.head_size);
  check_index(check, "slot", slot, memory.slots);
  check.that(k.extent(0) > 0 && k.extent(0) <= memory.max_keys, "from 1 to max_keys keys",
             k.extent(0));
  check.run(k, calls::StoreMemory{k, v, key_bias, memory, slot});
}

void memory_attention(const Tensor& q, const AttentionMemory& memory, const Tensor& slots,
                      const Tensor& out) {
  Checker check("memory_attention");
  check("memory", memory.storage);
  check("q", q).floating().shape({kAny, memory.heads, memory.head_size}).contiguous_rows();
  check("slots", slots).type(DType::i32).shape({q.extent(0)});
  check("out", out).floating().shape(q.shape()).contiguous_rows().apart_from(q);
  check.run(out, calls::MemoryAttention{q, memory, slots, out});
}

void memory_scores(const Tensor& q, const AttentionMemory& memory, int64_t slot, int64_t head,
                   const Tensor& out) {
  Checker check("memory_scores");
  check("memory", memory.storage);
  check("q", q).floating().shape({kAny, memory.head_size}).contiguous_rows();
  check_index(check, "slot", slot, memory.slots);
  check_index(check, "head", head, memory.heads);
  check("out", out).type(DType::f32).shape({q.extent(0), kAny}).contiguous_rows().apart_from(q);
  check.that(out.extent(1) <= memory.max_keys, "at most max_keys columns", out.extent(1));
  check.run(out, calls::MemoryScores{q, memory, slot, head, out});
}

}  // namespace melisma::ops
