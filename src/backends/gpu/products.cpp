// Packed weights are row-major [outputs rounded up to kPackedRows, inputs rounded up to kBlock],
// padded with zeros, as f32, f16 or kScaledI8.
#include <bit>

#include "backends/gpu/operators.h"
#include "core/arithmetic.h"

namespace melisma::gpu {
namespace {

int64_t tiles_of(int64_t rows, int64_t columns) {
  return divide_up(rows, kTile) * divide_up(columns, kTile);
}

/// `out` and `residual` have the product's columns last. The residual may be absent.
Result result_of(const Tensor& out, const Tensor& residual, const ops::Epilogue& epilogue) {
  const auto [space, views] = collapse({out, residual ? residual : out}, 2);
  count_of(space, 1);  // Kernels number the rows through the whole batch.
  return {.out = views[0],
          .residual = views[1],
          .bias = offset_or_none(epilogue.bias),
          .space = space,
          .bias_type = static_cast<int>(epilogue.bias.dtype()),
          .has_residual = static_cast<bool>(residual),
          .function = function_of(epilogue.activation),
          .rows_adjacent = out.extent(-2) > 1 && out.stride(-2) < out.stride(-1)};
}

View view_of(const Rows& matrix) {
  return {matrix.offset, matrix.type, {}, {matrix.column_stride, matrix.row_stride}};
}

PatchAxis patch_axis(const Tensor& x, int axis, int64_t taps, const ops::ConvAxis& conv) {
  narrow(x.extent(axis) + 2 * int64_t{conv.padding});  // Bounds every index that a tap reads.
  return {.extent = narrow(x.extent(axis)),
          .stride = narrow(x.stride(axis)),
          .step = conv.stride,
          .padding = conv.padding,
          .dilation = conv.dilation,
          .taps = divisor_of(taps),
          .outputs = divisor_of(ops::conv_output_extent(x.extent(axis), taps, conv))};
}

/// x is [batch, channels, height, width].
Patches patches_of(const Tensor& x, const PatchAxis& vertical, const PatchAxis& horizontal) {
  const Rows images = rows_of(x);
  return {.offset = images.offset,
          .type = images.type,
          .image_stride = images.row_stride,
          .channel_stride = narrow(x.stride(1)),
          .positions = narrow(x.extent(0) * vertical.outputs.value * horizontal.outputs.value),
          .cells = narrow(x.extent(1) * vertical.taps.value * horizontal.taps.value),
          .vertical = vertical,
          .horizontal = horizontal};
}

/// [batch, outputs, ...] as [batch, ..., outputs].
Tensor outputs_last(Tensor tensor) {
  for (int axis = 1; axis + 1 < tensor.rank(); ++axis) tensor = tensor.transpose(axis, axis + 1);
  return tensor;
}

void convolve(Queue& queue, const Tensor& x, const Patches& patches, const Tensor& weights,
              const Rows& filters, const Tensor& out, const ops::Epilogue& epilogue) {
  queue.launch(
      kernel::convolve, tiles_of(patches.positions, out.extent(1)),
      {x, weights, epilogue.bias, epilogue.residual, out},
      {patches, filters, result_of(outputs_last(out), outputs_last(epilogue.residual), epilogue)});
}

/// x, or if its rows are not whole quads a copy of it that is made up to them with zeros.
Tensor in_quads(Queue& queue, const Tensor& x) {
  const int64_t width = x.extent(1);
  if (has_quads(x) && width % kRun == 0) return x;
  Tensor copy = queue.scratch(x.device(), {x.extent(0), round_up(width, kRun)}, DType::f32);
  run(queue, calls::Fill{0, copy});
  run(queue, calls::Copy{x, copy.slice(1, 0, width)});
  return copy;
}

void narrow_linear(Queue& queue, const calls::Linear& call) {
  const Tensor x = in_quads(queue, call.x);
  const MatmulParams product = params_of({x, call.weights, call.out, call.epilogue});
  // Threads enough that two quads each cover a row of weights, as far as a group has them.
  const int64_t lanes = std::clamp<int64_t>(
      std::bit_ceil<uint64_t>(divide_up(product.depth, 2 * kRun)), kSliceWidth, kGroupSize);
  queue.launch(
      kernel::narrow_linear,
      divide_up(product.rows, kNarrowRows) * divide_up(product.columns, kGroupSize / lanes * kRun),
      {x, call.weights.storage, call.epilogue.bias, call.epilogue.residual, call.out},
      {product, std::countr_zero<uint64_t>(lanes)});
}

}  // namespace

Rows rows_of(const ops::PackedWeights& weights) {
  const int floating = weights.precision == ops::Precision::f16 ? kF16 : kF32;
  return {.offset = 0,
          .type = weights.precision == ops::Precision::int8 ? kScaledI8 : floating,
          .row_stride = narrow(round_up(weights.inputs(), kBlock)),
          .column_stride = 1};
}

void run(Queue& queue, const calls::Pack& call) {
  const Rows packed = rows_of(call.packed);
  const int64_t blocks = round_up(call.packed.outputs(), kPackedRows) * packed.row_stride / kBlock;
  const int64_t block_bytes = packed.type == kScaledI8
                                  ? size_t{kBlockBytes}
                                  : kBlock * size_of(static_cast<DType>(packed.type));
  call.packed.storage = Tensor::empty(call.weights.device(), {blocks, block_bytes}, DType::i8);
  queue.launch(kernel::pack, divide_up(narrow(blocks), kGroupSize),
               {call.weights, call.packed.storage},
               {.weights = rows_of(call.weights),
                .outputs = narrow(call.packed.outputs()),
                .inputs = narrow(call.packed.inputs()),
                .padded_inputs = packed.row_stride,
                .type = packed.type,
                .scale = call.scale});
}

// The parts go back to the back end, so that its fast paths may take them.

void run(Queue& /*queue*/, const calls::NormLinear& call) {
  Backend& backend = call.norm.x.device().backend();
  backend.run(call.norm);
  backend.run(call.linear);
}

void run(Queue& queue, const calls::FeedForward& call) {
  run(queue, call.up);
  call.down.x.device().backend().run(call.down);
}

void run(Queue& queue, const calls::Matmul& call) {
  Tensor b = call.b.transpose(-2, -1);
  while (b.rank() < call.out.rank()) b = b.unsqueeze(0);
  // Collapsed together, the three agree on how the batch is numbered.
  const auto [space, views] = collapse({call.out, call.a, b}, 2);
  MatmulParams params{.a = views[1],
                      .b = views[2],
                      .result = result_of(call.out, {}, {}),
                      .rows = narrow(call.out.extent(-2)),
                      .columns = narrow(call.out.extent(-1)),
                      .depth = narrow(call.a.extent(-1))};
  params.result.space = space;
  params.result.out = views[0];
  const int64_t groups = count_of(space, 2) * tiles_of(params.rows, params.columns);
  if (call.a.dtype() == DType::i8) {
    queue.launch(kernel::integer_matmul, groups, {call.a, call.b, call.out}, params);
  } else {
    queue.launch(kernel::matmul, groups, {call.a, call.b, {}, {}, call.out}, params);
  }
}

MatmulParams params_of(const calls::Linear& call) {
  return {.a = view_of(rows_of(call.x)),
          .b = view_of(rows_of(call.weights)),
          .result = result_of(call.out, call.epilogue.residual, call.epilogue),
          .rows = narrow(call.out.extent(0)),
          .columns = narrow(call.out.extent(1)),
          .depth = narrow(call.x.extent(1))};
}

void run(Queue& queue, const calls::Linear& call) {
  if (call.out.extent(0) <= kMostNarrowRows) return narrow_linear(queue, call);
  queue.launch(kernel::matmul, tiles_of(call.out.extent(0), call.out.extent(1)),
               {call.x, call.weights.storage, call.epilogue.bias, call.epilogue.residual, call.out},
               params_of(call));
}

void run(Queue& queue, const calls::Im2col& call) {
  const auto [space, views] = collapse({call.out}, 1);
  const Walk walk = walk_of(space);
  const Patches patches = patches_of(call.x, patch_axis(call.x, 2, call.kernel_rows, call.vertical),
                                     patch_axis(call.x, 3, call.kernel_columns, call.horizontal));
  queue.launch(kernel::im2col, groups_of(walk), {call.x, call.out}, {patches, views[0], walk});
}

void run(Queue& queue, const calls::Conv& call) {
  const Shape& shape = call.weights.shape();
  Tensor weights = call.weights;
  if (!weights.is_contiguous()) {
    weights = Tensor::empty(weights.device(), shape, weights.dtype());
    run(queue, calls::Copy{call.weights, weights});
  }
  const Patches patches = patches_of(call.x, patch_axis(call.x, 2, shape[2], call.vertical),
                                     patch_axis(call.x, 3, shape[3], call.horizontal));
  convolve(queue, call.x, patches, weights, rows_of(weights.reshape({shape[0], patches.cells})),
           call.out, {});
}

void run(Queue& queue, const calls::DepthwiseConv& call) {
  const auto& [x, weights, out, options] = call;
  Patches patches = patches_of(x, patch_axis(x, 2, weights.extent(1), options.vertical),
                               patch_axis(x, 3, weights.extent(2), options.horizontal));
  if (x.extent(1) == 1) patches.channel_stride = 0;
  queue.launch(kernel::depthwise,
               divide_up(patches.positions, kSlices) * divide_up(out.extent(1), kSliceWidth),
               {x, weights, options.bias, out},
               {patches, rows_of(weights.select(2, 0)), narrow(weights.stride(2)),
                result_of(outputs_last(out), {}, {options.bias, options.activation})});
}

void run(Queue& queue, const calls::PackedConv& call) {
  const Tensor x = call.x.unsqueeze(2);
  const Patches patches =
      patches_of(x, patch_axis(x, 2, 1, {}), patch_axis(x, 3, call.weights.shape[2], call.axis));
  convolve(queue, x, patches, call.weights.storage, rows_of(call.weights), call.out, call.epilogue);
}

void unfold(Queue& queue, const calls::PackedConv& call, DType dtype,
            const std::function<void(const calls::Linear&)>& product) {
  const Shape padded = {call.out.extent(2), rows_of(call.weights).row_stride};
  const Tensor patches =
      queue.scratch(call.x.device(), padded, dtype).slice(1, 0, call.weights.inputs());
  const int taps = narrow(call.weights.shape[2]);
  const size_t kept = queue.scratch_requests();
  for (int64_t image = 0; image < call.x.extent(0); ++image) {
    queue.reuse_scratch(kept);
    const auto rows_in = [&](const Tensor& all) { return outputs_last(all).select(0, image); };
    run(queue, calls::Im2col{call.x.slice(0, image, image + 1).unsqueeze(2),
                             1,
                             taps,
                             patches.unsqueeze(0).unsqueeze(0),
                             {},
                             call.axis});
    ops::Epilogue epilogue = call.epilogue;
    if (epilogue.residual) epilogue.residual = rows_in(epilogue.residual);
    product({patches, call.weights, rows_in(call.out), epilogue});
  }
}

}  // namespace melisma::gpu
