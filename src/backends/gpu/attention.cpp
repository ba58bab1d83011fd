#include <bit>

#include "backends/gpu/operators.h"
#include "core/arithmetic.h"

namespace melisma::gpu {
namespace {

/// Groups that fill the largest GPUs a few times over.
constexpr int64_t kBusyGroups = 1024;

static_assert(std::ranges::all_of(ops::kHeadSizes, [](uint64_t size) {
  return size >= kSmallestHead && size <= kLargestHead && std::has_single_bit(size);
}));

int64_t padded_keys(const ops::AttentionMemory& memory) {
  return round_up(memory.max_keys, kKeyRun);
}

DType stored_type(const ops::AttentionMemory& memory) {
  if (memory.precision == ops::Precision::int8) return DType::i8;
  return memory.precision == ops::Precision::f32 ? DType::f32 : DType::f16;
}

/// The 32-bit words before the first scale,
int64_t bias_words(const ops::AttentionMemory& memory) {
  return round_up(memory.slots * (1 + padded_keys(memory)), kBlock);
}

/// and before the first head.
int64_t header_words(const ops::AttentionMemory& memory) {
  const int64_t scales = memory.slots * memory.heads * (2 * padded_keys(memory) + memory.head_size);
  return bias_words(memory) + (stored_type(memory) == DType::i8 ? scales : 0);
}

MemoryLayout layout_of(const ops::AttentionMemory& memory) {
  const DType dtype = stored_type(memory);
  return {.first_head = header_words(memory) * static_cast<int64_t>(4 / size_of(dtype)),
          .first_scale = bias_words(memory),
          .type = static_cast<int>(dtype),
          .slots = narrow(memory.slots),
          .heads = narrow(memory.heads),
          .max_keys = narrow(padded_keys(memory)),
          .head_size = narrow(memory.head_size),
          .scale = calls::score_scale(memory.head_size)};
}

/// Calls launch(groups, params) for as many sequences at a time as the parameters hold.
template <class Launch>
void launch_sequences(const calls::Attention& call, int tile, int columns, const Launch& launch) {
  const ops::AttentionOptions& options = call.options;
  AttentionParams params{};
  params.q = heads_of(call.q);
  params.k = heads_of(call.k);
  params.v = heads_of(call.v);
  params.out = heads_of(call.out);
  params.key_bias = offset_or_none(options.key_bias);
  params.scale = calls::score_scale(params.q.size);
  params.causal = options.causal;

  const auto flush = [&] {
    launch(params.tiles * call.q.extent(1) * divide_up(params.q.size, columns), params);
    params.count = params.tiles = 0;
  };
  int64_t first_token = 0;
  const auto add = [&](int64_t queries, int64_t keys) {
    if (params.count == kMaxSequences) flush();
    params.sequences[params.count++] = {narrow(first_token), narrow(queries), narrow(keys),
                                        params.tiles};
    params.tiles += divide_up(queries, tile);
    first_token += queries;
  };
  if (options.lengths.empty()) add(call.q.extent(0), call.k.extent(0));
  for (const int64_t length : options.lengths) add(length, length);
  flush();
}

}  // namespace

void run(Queue& queue, const calls::Attention& call) {
  attend(queue, call, kernel::attention, kTile);
}

void attend(Queue& queue, const calls::Attention& call, Kernel<AttentionParams> kernel, int tile) {
  launch_sequences(call, tile, kTile, [&](int64_t groups, const AttentionParams& params) {
    queue.launch(kernel, groups, {call.q, call.k, call.v, call.options.key_bias, call.out}, params);
  });
}

void run(Queue& queue, const calls::RelativeAttention& call) {
  attend(queue, call, kernel::relative_attention, kTile, kTile);
}

void attend(Queue& queue, const calls::RelativeAttention& call,
            Kernel<RelativeAttentionParams> kernel, int tile, int columns) {
  const calls::Attention& plain = call.attention;
  const ops::RelativePositions& given = call.positions;
  const Positions positions{heads_of(given.keys), given.query_bias.offset(),
                            narrow(given.keys.extent(0) / 2)};
  launch_sequences(plain, tile, columns, [&](int64_t groups, const AttentionParams& params) {
    queue.launch(kernel, groups,
                 {plain.q, plain.k, plain.v, plain.options.key_bias, given.keys, given.query_bias,
                  plain.out},
                 {params, positions});
  });
}

void run(Queue& queue, const calls::CachedAttention& call) {
  const int64_t rows = call.out.extent(0);
  const CachedAttentionParams params{.qkv = heads_of(call.qkv.select(1, 0)),
                                     .out = heads_of(call.out),
                                     .sequences = rows_of(call.sequences),
                                     .positions = rows_of(call.positions),
                                     .ancestry = call.ancestry.offset(),
                                     .cache = call.cache.offset(),
                                     .scale = calls::score_scale(call.out.extent(2)),
                                     .cache_type = static_cast<int>(call.cache.dtype()),
                                     .cache_sequences = narrow(call.cache.extent(0)),
                                     .cache_positions = narrow(call.cache.extent(1)),
                                     .heads = narrow(call.out.extent(1)),
                                     .is_aligned = has_quads(call.cache),
                                     .appends = rows == 1};
  if (rows > 1) {
    queue.launch(kernel::append_to_cache,
                 rows * divide_up(2 * params.heads * params.qkv.size, kGroupSize),
                 {call.qkv, call.sequences, call.positions, call.ancestry, call.cache}, params);
  }
  queue.launch(kernel::cached_attention, rows * params.heads,
               {call.qkv, call.sequences, call.positions, call.ancestry, call.cache, call.out},
               params);
}

void run(Queue& queue, const calls::MakeMemory& call) {
  ops::AttentionMemory& memory = call.memory;
  const int64_t elements = memory.slots * memory.heads * 2 * padded_keys(memory) * memory.head_size;
  const int64_t words = header_words(memory) + elements * size_of(stored_type(memory)) / 4;
  memory.storage = Tensor::empty(call.device, {words}, DType::i32);
  run(queue, calls::Fill{0, memory.storage.slice(0, 0, memory.slots)});
}

void run(Queue& queue, const calls::StoreMemory& call) {
  const int64_t keys = call.k.extent(0);
  queue.launch(kernel::store_memory,
               divide_up(keys * call.memory.head_size, kGroupSize * kRun) * call.memory.heads,
               {call.k, call.v, call.key_bias, call.memory.storage},
               {layout_of(call.memory), heads_of(call.k), heads_of(call.v),
                offset_or_none(call.key_bias), narrow(call.slot), narrow(keys)});
}

void run(Queue& queue, const calls::MemoryAttention& call) {
  attend(queue, call, kernel::memory_attention, kGroupSize);
}

void attend(Queue& queue, const calls::MemoryAttention& call, Kernel<MemoryAttentionParams> kernel,
            int chunk) {
  const ops::AttentionMemory& memory = call.memory;
  const int64_t rows = call.q.extent(0);
  const int64_t heads = rows * memory.heads;
  // The host cannot see which rows share a slot, so it guesses how many readings there are.
  const int64_t readings = std::max(divide_up(rows, kQueries), std::min(rows, memory.slots));
  const int64_t wanted = divide_up(kBusyGroups, readings * memory.heads);
  const int64_t span = round_up(divide_up(memory.max_keys, wanted), chunk);
  const int64_t parts = divide_up(memory.max_keys, span);
  const MemoryAttentionParams params{layout_of(memory),   heads_of(call.q), heads_of(call.out),
                                     rows_of(call.slots), narrow(rows),     narrow(parts),
                                     narrow(span)};
  const Binding shares =
      parts > 1 ? queue.scratch(heads * parts * (memory.head_size + kShareTail) * sizeof(float))
                : Binding();
  queue.launch(kernel, heads * parts, {call.q, memory.storage, call.slots, shares, call.out},
               params);
  if (parts > 1) {
    queue.launch(kernel::merge_shares, divide_up(heads * memory.head_size, kGroupSize),
                 {shares, call.out}, params);
  }
}

void run(Queue& queue, const calls::MemoryScores& call) {
  const int64_t keys = call.out.extent(1);
  queue.launch(kernel::memory_scores, call.q.extent(0) * divide_up(keys, kGroupSize),
               {call.q, call.memory.storage, call.out},
               {layout_of(call.memory), rows_of(call.q), rows_of(call.out), narrow(call.slot),
                narrow(call.head), narrow(keys)});
}

}  // namespace melisma::gpu
