// Packed weights and their products. The storage is [panel][group] of a format's Panel, with the
// outputs padded to whole strips. A convolution's inputs are reordered to [tap][channel].
#include <algorithm>

#include "backends/cpu/kernels/amx_product.h"
#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/product.h"
#include "backends/cpu/kernels/rows.h"
#include "backends/cpu/kernels/vector_math.h"

MELISMA_KERNELS_BEGIN

namespace {

/// The outputs that are summed, then finished and written, at a time.
constexpr int64_t kStrip = 64;
/// The most rows that one task takes through the weights. Encoded, they stay in the L2 cache.
constexpr int64_t kBlockRows = 96;
/// With fewer rows, reading the weights sets the pace, and the matrix unit gains nothing.
[[maybe_unused]] constexpr int64_t kFewestAmxRows = 5;
/// How many weights ahead of those that it is packing a thread fetches.
constexpr int64_t kPackAhead = 1024;
/// Multiply-adds that are not worth waking another thread for.
constexpr int64_t kSmallProduct = 1 << 16;

template <class Format>
int64_t groups_of(const ops::PackedWeights& weights) {
  return divide_up(weights.inputs(), Format::kDepth);
}

/// `count` elements, `stride` apart.
void gather(const Elements& x, int64_t offset, int64_t stride, int64_t count, float* to) {
  if (stride == 1) return x.copy_to(offset, count, to);
  for (int64_t i = 0; i < count; ++i) to[i] = *x.read(offset + i * stride, 1, to + i);
}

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

/// The rows of a product, seen as a convolution: a linear layer has one tap and a batch of one.
struct Layer {
  const ops::PackedWeights& weights;
  const ops::Epilogue& epilogue;
  ops::ConvAxis axis;
  Tensor x;         // [batch, channels, length]
  Tensor out;       // [batch, outputs, out length]
  Tensor residual;  // As out, or none.

  int64_t rows() const { return out.extent(0) * out.extent(2); }

  int64_t offset_of(int64_t row, const Tensor& tensor) const {
    return row / out.extent(2) * tensor.stride(0) + row % out.extent(2) * tensor.stride(2);
  }

  /// The inputs of one row, followed by zeros up to `depth`.
  const float* inputs(const Elements& elements, int64_t row, int64_t depth, float* spare) const {
    const int64_t channels = x.extent(1);
    const int64_t taps = weights.inputs() / channels;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t at = row % out.extent(2) * axis.stride + tap * axis.dilation - axis.padding;
      const int64_t offset = row / out.extent(2) * x.stride(0) + at * x.stride(2);
      if (at < 0 || at >= x.extent(2)) {
        std::fill_n(spare + tap * channels, channels, 0.0F);
      } else if (taps == 1 && channels == depth && x.stride(1) == 1) {
        return elements.read(offset, channels, spare);
      } else {
        gather(elements, offset, x.stride(1), channels, spare + tap * channels);
      }
    }
    std::fill(spare + taps * channels, spare + depth, 0.0F);
    return spare;
  }
};

/// One thread's block of rows.
struct Block {
  int64_t index;
  int64_t rows;
  int64_t out_offsets[kBlockRows];
  int64_t residual_offsets[kBlockRows];
  alignas(64) float sums[kBlockRows][kStrip];
};

/// Applies the epilogue to the sums of the strip that starts at `column`, and writes them.
template <class Activate>
void finish_strip(const Layer& layer, Block& block, int64_t column, const Activate& activate) {
  const int64_t count = std::min(kStrip, layer.weights.outputs() - column);
  float bias[kStrip] = {};
  if (layer.epilogue.bias) convert(data<float>(layer.epilogue.bias) + column, bias, count);
  const Elements out(layer.out);
  const Elements residual(layer.residual);
  const bool has_residual = static_cast<bool>(layer.residual);
  float spare[kStrip] = {};

  for (int64_t row = 0; row < block.rows; ++row) {
    float* sums = block.sums[row];
    const int64_t offset = block.out_offsets[row] + column;
    float* result = count == kStrip ? out.place(offset, sums) : sums;
    const float* added = spare;
    if (has_residual && count == kStrip) {
      added = residual.read(block.residual_offsets[row] + column, count, spare);
    } else if (has_residual) {
      residual.copy_to(block.residual_offsets[row] + column, count, spare);
    }
    for (int i = 0; i < kStrip; i += kLanes) {
      const Floats value = activate(load(sums + i) + load(bias + i));
      store(value + load(added + i), result + i);
    }
    out.write(offset, count, result);
  }
}

void finish_strip(const Layer& layer, Block& block, int64_t column) {
  with_activation(layer.epilogue.activation,
                  [&](const auto& activate) { finish_strip(layer, block, column, activate); });
}

template <class Format>
void multiply_strip(const RowTiles<Format>& left, const typename Format::Panel* panels,
                    Block& block) {
  multiply(left, block.rows, panels, kStrip / kPanel, block.sums[0], kStrip);
}

#if defined(MELISMA_ISA_AVX512_VNNI)
void multiply_strip(const RowTiles<AmxFormat>& left, const AmxFormat::Panel* panels, Block& block) {
  static_assert(kStrip == kPanel);
  multiply(left, block.rows, panels, block.sums[0]);
}
#endif

template <class Format>
void apply(Context& context, const Layer& layer, int64_t most_rows) {
  using Row = typename Format::Row;
  const int64_t groups = groups_of<Format>(layer.weights);
  const int64_t depth = groups * Format::kDepth;
  const int64_t strips = divide_up(layer.weights.outputs(), kStrip);
  const int64_t block_rows =
      round_up(divide_up(layer.rows(), divide_up(layer.rows(), most_rows)), Format::kTileRows);
  const int64_t blocks = divide_up(layer.rows(), block_rows);
  // With few blocks, threads share a block's strips. Its rows are then encoded beforehand by all of
  // them, unless they are too few to be worth the wait.
  const bool is_small =
      context.threads() == 1 || layer.rows() * depth * strips * kStrip < kSmallProduct;
  const int64_t wanted_tasks = context.threads() * (layer.rows() <= 16 ? 2 : 8);
  const int64_t parts = is_small ? 1 : std::min(strips, divide_up(wanted_tasks, blocks));
  const bool shares_rows = parts > 1 && layer.rows() > 16;

  const size_t tile_bytes = RowTiles<Format>::bytes(block_rows, groups);
  const size_t spare_bytes = depth * sizeof(float);
  const Scratch scratch =
      context.scratch(sizeof(Block) + spare_bytes + (shares_rows ? 0 : tile_bytes),
                      shares_rows ? blocks * tile_bytes : 0);
  const auto tiles_of = [&](int64_t block, int thread) {
    std::byte* start = shares_rows ? scratch.shared + block * tile_bytes
                                   : scratch.of(thread) + sizeof(Block) + spare_bytes;
    return RowTiles<Format>{reinterpret_cast<Row*>(start), groups};
  };
  const Elements x(layer.x);
  const auto encode = [&](int64_t begin, int64_t end, int thread) {
    auto* spare = reinterpret_cast<float*>(scratch.of(thread) + sizeof(Block));
    for (int64_t row = begin; row < end; ++row)
      tiles_of(row / block_rows, thread)
          .encode(row % block_rows, layer.inputs(x, row, depth, spare));
  };
  if (shares_rows) context.parallel_ranges(layer.rows(), Format::kTileRows, encode);

  for (int thread = 0; thread < context.threads(); ++thread) scratch.of<Block>(thread)->index = -1;
  const auto* panels = data<typename Format::Panel>(layer.weights.storage);
  context.parallel_for(blocks * parts, [&](int64_t task, int thread) {
    Block& block = *scratch.of<Block>(thread);
    if (block.index != task / parts) {
      block.index = task / parts;
      const int64_t first = block.index * block_rows;
      block.rows = std::min(block_rows, layer.rows() - first);
      if (!shares_rows) encode(first, first + block.rows, thread);
      for (int64_t i = 0; i < block.rows; ++i) {
        block.out_offsets[i] = layer.offset_of(first + i, layer.out);
        if (layer.residual) block.residual_offsets[i] = layer.offset_of(first + i, layer.residual);
      }
    }
    const int64_t part = task % parts;
    for (int64_t strip = strips * part / parts; strip < strips * (part + 1) / parts; ++strip) {
      multiply_strip(tiles_of(block.index, thread), panels + strip * (kStrip / kPanel) * groups,
                     block);
      finish_strip(layer, block, strip * kStrip);
    }
  });
}

void apply(Context& context, const Layer& layer) {
  const bool is_int8 = layer.weights.precision == ops::Precision::int8;
#if defined(MELISMA_ISA_AVX512_VNNI)
  if (is_int8 && context.uses_amx() && layer.rows() >= kFewestAmxRows)
    return apply<AmxFormat>(context, layer, kBlockRows);
#endif
  with_format<Int8Weights>(layer.weights.precision, [&](auto format) {
    apply<decltype(format)>(context, layer, is_int8 ? kBlockRows : kBlockRows / 2);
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

void run(Context& context, const calls::Linear& call) {
  const auto as_channels = [](const Tensor& rows) {
    return rows ? rows.transpose(0, 1).unsqueeze(0) : rows;
  };
  apply(context, {call.weights,
                  call.epilogue,
                  {},
                  as_channels(call.x),
                  as_channels(call.out),
                  as_channels(call.epilogue.residual)});
}

void run(Context& context, const calls::PackedConv& call) {
  apply(context,
        {call.weights, call.epilogue, call.axis, call.x, call.out, call.epilogue.residual});
}

void run(Context& context, const calls::PackedEmbedding& call) {
  with_format<Int8Weights>(call.table.precision,
                           [&](auto format) { look_up<decltype(format)>(context, call); });
}

MELISMA_KERNELS_END
