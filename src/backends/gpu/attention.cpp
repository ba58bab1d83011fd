#include "backends/gpu/operators.h"
#include "core/arithmetic.h"

namespace melisma::gpu {

static_assert(kHeadSize == ops::kHeadSize);

void run(Queue& queue, const calls::Attention& call) {
  attend(queue, call, kernel::attention, kTile);
}

void attend(Queue& queue, const calls::Attention& call, Kernel<AttentionParams> kernel, int tile) {
  const ops::AttentionOptions& options = call.options;
  AttentionParams params{};
  params.q = heads_of(call.q);
  params.k = heads_of(call.k);
  params.v = heads_of(call.v);
  params.out = heads_of(call.out);
  params.key_bias = offset_or_none(options.key_bias);
  params.causal = options.causal;

  const auto flush = [&] {
    queue.launch(kernel, params.tiles * call.q.extent(1),
                 {call.q, call.k, call.v, options.key_bias, call.out}, params);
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

}  // namespace melisma::gpu
