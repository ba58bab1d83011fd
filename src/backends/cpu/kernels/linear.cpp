// Products with packed weights.
#include <algorithm>
#include <numeric>
#include <optional>

#include "backends/cpu/kernels/amx_product.h"
#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/packing.h"
#include "backends/cpu/kernels/row_norm.h"
#include "backends/cpu/kernels/vector_math.h"

MELISMA_KERNELS_BEGIN

namespace {

/// The most rows that one task takes through the weights. Encoded, they stay in the L2 cache.
constexpr int64_t kBlockRows = 96;
/// With fewer rows, reading the weights sets the pace, and the matrix unit gains nothing.
[[maybe_unused]] constexpr int64_t kFewestAmxRows = 5;
/// For each thread, in a feed-forward layer.
constexpr int64_t kFewestFusedRows = 64;
/// Multiply-adds that are not worth waking another thread for.
constexpr int64_t kSmallProduct = 1 << 16;

/// The rows of a product, seen as a convolution: a linear layer has one tap and a batch of one.
struct Layer {
  const ops::PackedWeights& weights;
  const ops::Epilogue& epilogue;
  ops::ConvAxis axis;
  Tensor x;                                // [batch, channels, length]
  Tensor out;                              // [batch, outputs, out length]
  Tensor residual;                         // As out, or none.
  const calls::LayerNorm* norm = nullptr;  // Of each row of x, which then has one tap.

  int64_t rows() const { return out.extent(0) * out.extent(2); }

  int64_t offset_of(int64_t row, const Tensor& tensor) const {
    return row / out.extent(2) * tensor.stride(0) + row % out.extent(2) * tensor.stride(2);
  }

  /// The inputs of one row, followed by zeros up to `depth`.
  const float* inputs(const Elements& elements, int64_t row, int64_t depth, float* spare) const {
    const float* values = patch(elements, row, depth, spare);
    if (norm == nullptr) return values;
    layer_norm_row(values, data<float>(norm->gain), data<float>(norm->bias), spare, x.extent(1),
                   norm->epsilon);
    return spare;
  }

  /// Where a tap of a row reads x, unless it reads the padding.
  std::optional<int64_t> tap_offset(int64_t image, int64_t column, int64_t tap) const {
    const int64_t at = column * axis.stride + tap * axis.dilation - axis.padding;
    if (at < 0 || at >= x.extent(2)) return {};
    return image * x.stride(0) + at * x.stride(2);
  }

  const float* patch(const Elements& elements, int64_t row, int64_t depth, float* spare) const {
    const int64_t channels = x.extent(1);
    const int64_t taps = weights.inputs() / channels;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const std::optional<int64_t> offset =
          tap_offset(row / out.extent(2), row % out.extent(2), tap);
      if (!offset) {
        std::fill_n(spare + tap * channels, channels, 0.0F);
      } else if (taps == 1 && channels == depth && x.stride(1) == 1) {
        return elements.read(*offset, channels, spare);
      } else {
        gather(elements, *offset, x.stride(1), channels, spare + tap * channels);
      }
    }
    std::fill(spare + taps * channels, spare + depth, 0.0F);
    return spare;
  }
};

Layer layer_of(const calls::Linear& call, const calls::LayerNorm* norm = nullptr) {
  const auto as_channels = [](const Tensor& rows) {
    return rows ? rows.transpose(0, 1).unsqueeze(0) : rows;
  };
  return {call.weights,
          call.epilogue,
          {},
          as_channels(norm != nullptr ? norm->x : call.x),
          as_channels(call.out),
          as_channels(call.epilogue.residual),
          norm};
}

using StripSums = float[kBlockRows][kStrip];

/// One thread's block of rows.
struct Block {
  void move_to(const Layer& layer, int64_t first, int64_t count) {
    rows = count;
    for (int64_t i = 0; i < rows; ++i) {
      out_offsets[i] = layer.offset_of(first + i, layer.out);
      if (layer.residual) residual_offsets[i] = layer.offset_of(first + i, layer.residual);
    }
  }

  int64_t index;
  int64_t rows;
  int64_t out_offsets[kBlockRows];
  int64_t residual_offsets[kBlockRows];
  alignas(64) StripSums sums;
};

/// Applies the epilogue to the sums of the strip that starts at `column`, and writes them.
template <class Activate>
void finish_strip(const Layer& layer, Block& block, int64_t column, const Activate& activate) {
  const int64_t count = std::min(kStrip, layer.weights.outputs() - column);
  float bias[kStrip] = {};
  if (layer.epilogue.bias) Elements(layer.epilogue.bias).copy_to(column, count, bias);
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
void multiply_strip(const RowTiles<Format>& left, int64_t rows, const Layer& layer, int64_t strip,
                    StripSums& sums, const Destination& destination = {}) {
  const auto* panels =
      data<typename Format::Panel>(layer.weights.storage) + strip * (kStrip / kPanel) * left.groups;
#if defined(MELISMA_ISA_AVX512_VNNI)
  static_assert(kStrip == kPanel);
  if constexpr (std::is_same_v<Format, AmxFormat>) {
    multiply(left, rows, panels, sums[0]);
  } else
#endif
  {
    multiply(left, rows, panels, kStrip / kPanel, sums[0], kStrip, destination);
  }
}

template <class Format>
void write_strip(const RowTiles<Format>& left, const Layer& layer, int64_t strip, Block& block) {
  Destination destination;
  if (layer.out.extent(0) == 1 && layer.rows() > kBlockRows) {
    const auto size = static_cast<int64_t>(size_of(layer.out.dtype()));
    destination = {data<std::byte>(layer.out) + (block.out_offsets[0] + strip * kStrip) * size,
                   layer.out.stride(2) * size,
                   std::min(kStrip, layer.weights.outputs() - strip * kStrip) * size / 64};
  }
  multiply_strip(left, block.rows, layer, strip, block.sums, destination);
  finish_strip(layer, block, strip * kStrip);
}

/// Encodes rows [begin, end) of a convolution whose taps are whole groups, as those of `tiles` from
/// `first` on. What an earlier one of them has encoded for another tap is copied.
template <class Format>
void encode_taps(const Layer& layer, int64_t begin, int64_t end, const RowTiles<Format>& tiles,
                 int64_t first, float* spare) {
  const Elements x(layer.x);
  const int64_t channels = layer.x.extent(1);
  const int64_t groups = channels / Format::kDepth;
  const int64_t taps = tiles.groups / groups;
  const int64_t common = std::gcd(layer.axis.stride, layer.axis.dilation);
  const int64_t rows_back = layer.axis.dilation / common;
  const int64_t taps_on = layer.axis.stride / common;
  int64_t image = begin / layer.out.extent(2);
  int64_t column = begin % layer.out.extent(2);
  for (int64_t i = 0; i < end - begin; ++i) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      if (std::min(i, column) >= rows_back && tap + taps_on < taps) {
        for (int64_t group = tap * groups; group < (tap + 1) * groups; ++group)
          tiles.copy_group(first + i - rows_back, group + taps_on * groups, first + i, group);
        continue;
      }
      const std::optional<int64_t> offset = layer.tap_offset(image, column, tap);
      if (offset && image + 1 < layer.x.extent(0))
        x.prefetch(*offset + layer.x.stride(0), channels);
      if (!offset) std::fill_n(spare, channels, 0.0F);
      const float* values = offset ? x.read(*offset, channels, spare) : spare;
      for (int64_t group = 0; group < groups; ++group)
        tiles.encode_group(first + i, tap * groups + group, values + group * Format::kDepth);
    }
    if (++column == layer.out.extent(2)) column = 0, ++image;
  }
}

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
  const bool has_whole_taps = layer.weights.inputs() > layer.x.extent(1) &&
                              layer.x.extent(1) % Format::kDepth == 0 && layer.x.stride(1) == 1;
  const auto encode = [&](int64_t begin, int64_t end, int thread) {
    auto* spare = reinterpret_cast<float*>(scratch.of(thread) + sizeof(Block));
    const RowTiles<Format> tiles = tiles_of(begin / block_rows, thread);
    if (has_whole_taps) return encode_taps(layer, begin, end, tiles, begin % block_rows, spare);
    for (int64_t row = begin; row < end; ++row)
      tiles.encode(row % block_rows, layer.inputs(x, row, depth, spare));
  };
  if (shares_rows) context.parallel_ranges(layer.rows(), Format::kTileRows, encode);

  for (int thread = 0; thread < context.threads(); ++thread) scratch.of<Block>(thread)->index = -1;
  context.parallel_for(blocks * parts, [&](int64_t task, int thread) {
    Block& block = *scratch.of<Block>(thread);
    if (block.index != task / parts) {
      block.index = task / parts;
      const int64_t first = block.index * block_rows;
      block.move_to(layer, first, std::min(block_rows, layer.rows() - first));
      if (!shares_rows) encode(first, first + block.rows, thread);
    }
    const int64_t part = task % parts;
    for (int64_t strip = strips * part / parts; strip < strips * (part + 1) / parts; ++strip) {
      write_strip(tiles_of(block.index, thread), layer, strip, block);
    }
  });
}

/// Multiplies a block by the strips that make up one group of the next product, and encodes that.
template <class Format>
void make_middle_group(const Layer& up, const RowTiles<Format>& inputs, int64_t rows, int64_t group,
                       StripSums* sums, const RowTiles<Format>& middle) {
  constexpr int kStrips = Format::kDepth / kStrip;
  const int64_t column = group * Format::kDepth;
  const int64_t count = std::min<int64_t>(Format::kDepth, up.weights.outputs() - column);
  const int64_t strips = divide_up(count, kStrip);
  for (int64_t i = 0; i < strips; ++i)
    multiply_strip(inputs, rows, up, group * kStrips + i, sums[i]);
  // Past the last output the weights are zeros too, and every activation keeps a zero.
  if (strips < kStrips) std::memset(sums[strips], 0, sizeof(StripSums));
  float bias[Format::kDepth] = {};
  if (up.epilogue.bias) Elements(up.epilogue.bias).copy_to(column, count, bias);
  with_activation(up.epilogue.activation, [&](const auto& activate) {
    for (int64_t row = 0; row < rows; ++row) {
      float values[Format::kDepth];
      MELISMA_UNROLL
      for (int i = 0; i < Format::kDepth; i += kLanes)
        store(activate(load(sums[i / kStrip][row] + i % kStrip) + load(bias + i)), values + i);
      middle.encode_group(row, group, values);
    }
  });
}

/// A task takes its rows through both products, so that the wide middle is never written as floats
/// and stays in its core's cache.
template <class Format>
void apply_fused(Context& context, const Layer& up, const Layer& down, int64_t blocks) {
  using Row = typename Format::Row;
  constexpr int64_t kStrips = Format::kDepth / kStrip;
  const int64_t groups = groups_of<Format>(up.weights);
  const int64_t middle_groups = groups_of<Format>(down.weights);
  const int64_t tiles = divide_up(up.rows(), Format::kTileRows);
  const int64_t most_rows = divide_up(tiles, blocks) * Format::kTileRows;
  const size_t input_bytes = RowTiles<Format>::bytes(most_rows, groups);
  const size_t middle_bytes = RowTiles<Format>::bytes(most_rows, middle_groups);
  const Scratch scratch =
      context.scratch(sizeof(Block) + kStrips * sizeof(StripSums) + input_bytes + middle_bytes +
                      groups * Format::kDepth * sizeof(float));
  const Elements x(up.x);
  context.parallel_for(blocks, [&](int64_t task, int thread) {
    Block& block = *scratch.of<Block>(thread);
    auto* sums = reinterpret_cast<StripSums*>(&block + 1);
    auto* encoded = reinterpret_cast<std::byte*>(sums + kStrips);
    const RowTiles<Format> inputs{reinterpret_cast<Row*>(encoded), groups};
    const RowTiles<Format> middle{reinterpret_cast<Row*>(encoded + input_bytes), middle_groups};
    auto* spare = reinterpret_cast<float*>(encoded + input_bytes + middle_bytes);

    const int64_t first = tiles * task / blocks * Format::kTileRows;
    const int64_t end = std::min(up.rows(), tiles * (task + 1) / blocks * Format::kTileRows);
    block.move_to(down, first, end - first);
    for (int64_t row = first; row < end; ++row)
      inputs.encode(row - first, up.inputs(x, row, groups * Format::kDepth, spare));
    for (int64_t group = 0; group < middle_groups; ++group)
      make_middle_group(up, inputs, block.rows, group, sums, middle);
    for (int64_t strip = 0; strip * kStrip < down.weights.outputs(); ++strip) {
      write_strip(middle, down, strip, block);
    }
  });
}

/// Calls body with a value of the format that the layer's rows are encoded in, and the most of them
/// in a block.
template <class Body>
void with_row_format([[maybe_unused]] const Context& context, const Layer& layer,
                     const Body& body) {
  const bool is_int8 = layer.weights.precision == ops::Precision::int8;
#if defined(MELISMA_ISA_AVX512_VNNI)
  if (is_int8 && context.uses_amx() && layer.rows() >= kFewestAmxRows)
    return body(AmxFormat{}, kBlockRows);
#endif
  with_format<Int8Weights>(layer.weights.precision, [&](auto format) {
    body(format, is_int8 ? kBlockRows : kBlockRows / 2);
  });
}

void apply(Context& context, const Layer& layer) {
  with_row_format(context, layer, [&](auto format, int64_t most_rows) {
    apply<decltype(format)>(context, layer, most_rows);
  });
}

}  // namespace

void run(Context& context, const calls::Linear& call) { apply(context, layer_of(call)); }

// A result in between is left out only where storing it would not round it.

void run(Context& context, const calls::NormLinear& call) {
  if (call.norm.out.dtype() == DType::f32) return apply(context, layer_of(call.linear, &call.norm));
  run(context, call.norm);
  run(context, call.linear);
}

void run(Context& context, const calls::FeedForward& call) {
  // With few rows the threads do better to share out the weights than each to read them all.
  if (call.down.x.extent(0) < kFewestFusedRows * context.threads() ||
      call.up.norm.out.dtype() != DType::f32 || call.down.x.dtype() != DType::f32) {
    run(context, call.up);
    return run(context, call.down);
  }
  const Layer up = layer_of(call.up.linear, &call.up.norm);
  const Layer down = layer_of(call.down);
  with_row_format(context, up, [&](auto format, int64_t most_rows) {
    apply_fused<decltype(format)>(context, up, down,
                                  round_up(divide_up(up.rows(), most_rows), context.threads()));
  });
}

void run(Context& context, const calls::PackedConv& call) {
  apply(context,
        {call.weights, call.epilogue, call.axis, call.x, call.out, call.epilogue.residual});
}

MELISMA_KERNELS_END
