// Packing weights, and reading their rows back.
#include "backends/cpu/kernels/packing.h"

#include <algorithm>

#include "backends/cpu/kernels/kernels.h"

MELISMA_KERNELS_BEGIN

namespace {

/// How many weights ahead of those that it is packing a thread fetches.
constexpr int64_t kPackAhead = 1024;

template <class Format>
void pack(Context& context, const Tensor& source, float scale, ops::PackedWeights& packed) {
  const int64_t inputs = packed.inputs();
  const int64_t taps = packed.shape.rank() == 3 ? packed.shape[2] : 1;
  const int64_t groups = groups_of<Format>(packed);
  const int64_t depth = groups * Format::kDepth;
  const int64_t panel_count = round_up(packed.outputs(), kStrip) / kPanel;
  const int64_t bytes = panel_count * groups * sizeof(typename Format::Panel);
  packed.storage = Tensor::empty(source.device(), {bytes}, DType::i8);

  auto* panels = data<typename Format::Panel>(packed.storage);
  const Elements weights(source);
  const int64_t source_count = source.count();
  const Scratch scratch = context.scratch(depth * sizeof(float));
  // Large pieces, since threads that fault on the same huge page wait for each other.
  const int64_t grain = divide_up(panel_count, 2 * context.threads());
  context.parallel_ranges(panel_count, grain, [&](int64_t begin, int64_t end, int thread) {
    auto* spare = scratch.of<float>(thread);
    for (int64_t output = begin * kPanel; output < end * kPanel; ++output) {
      const float* x = spare;
      if (output < packed.outputs() && taps == 1 && inputs == depth) {
        x = weights.read(output * inputs, inputs, spare);
      } else {
        std::fill_n(spare, depth, 0.0F);
        for (int64_t tap = 0; tap < taps && output < packed.outputs(); ++tap) {
          gather(weights, output * inputs + tap, taps, inputs / taps,
                 spare + tap * (inputs / taps));
        }
      }
      for (int64_t group = 0; group < groups; ++group) {
        // A mapped file has small pages, at whose ends the processor stops fetching ahead.
        if (const int64_t ahead = output * inputs + group * Format::kDepth + kPackAhead;
            ahead + Format::kDepth <= source_count) {
          weights.prefetch(ahead, Format::kDepth);
        }
        float scaled[Format::kDepth];
        for (int i = 0; i < Format::kDepth; i += kLanes)
          store(load(x + group * Format::kDepth + i) * scale, scaled + i);
        Format::encode_column(scaled, panels[output / kPanel * groups + group], output % kPanel);
      }
    }
  });
}

template <class Format>
void look_up(Context& context, const calls::PackedEmbedding& call) {
  const int64_t groups = groups_of<Format>(call.table);
  const auto* panels = data<typename Format::Panel>(call.table.storage);
  const Elements out(call.out);
  const Scratch scratch = context.scratch(groups * Format::kDepth * sizeof(float));
  context.parallel_ranges(call.out.extent(0), 16, [&](int64_t begin, int64_t end, int thread) {
    auto* values = scratch.of<float>(thread);
    for (int64_t row = begin; row < end; ++row) {
      const int32_t id = data<int32_t>(call.ids)[row * call.ids.stride(0)];
      if (id < 0 || id >= call.table.outputs()) {
        write_nan(call.out, row * call.out.stride(0), call.table.inputs());
        continue;
      }
      for (int64_t group = 0; group < groups; ++group) {
        Format::decode_column(panels[id / kPanel * groups + group], id % kPanel,
                              values + group * Format::kDepth);
      }
      out.write(row * call.out.stride(0), call.table.inputs(), values);
    }
  });
}

}  // namespace

void run(Context& context, const calls::Pack& call) {
  with_format<Int8Weights>(call.packed.precision, [&](auto format) {
    pack<decltype(format)>(context, call.weights, call.scale, call.packed);
  });
}

void run(Context& context, const calls::PackedEmbedding& call) {
  with_format<Int8Weights>(call.table.precision,
                           [&](auto format) { look_up<decltype(format)>(context, call); });
}

MELISMA_KERNELS_END
