// Which calls go to the tensor cores, and how.
#include "backends/cuda/fast_paths.h"

#include "backends/gpu/operators.h"
#include "core/arithmetic.h"

namespace melisma::cuda {
namespace {

using namespace gpu;
using ops::Precision;

#include "backends/cuda/constants.h"

#define MELISMA_DECLARE_KERNEL(family, name, Params) \
  inline constexpr Kernel<Params> name{{"cuda/" #family, #name}};
MELISMA_CUDA_KERNELS(MELISMA_DECLARE_KERNEL)
#undef MELISMA_DECLARE_KERNEL

bool has_chunks(const Tensor& tensor) {
  return tensor.dtype() == DType::f16 && has_aligned_rows(tensor, kChunk);
}

bool try_tensor_linear(Queue& queue, const calls::Linear& call) {
  if (call.weights.precision != Precision::f16 || call.x.extent(0) > kMostTensorRows ||
      call.x.extent(1) % kBlock != 0 || !has_chunks(call.x)) {
    return false;
  }
  queue.launch(tensor_linear, divide_up(call.out.extent(1), kMmaRows),
               {call.x, call.weights.storage, call.epilogue.bias, call.epilogue.residual, call.out},
               params_of(call));
  return true;
}

bool suits_flash(const calls::Attention& call, int head_size) {
  return call.options.precision != Precision::f32 && !call.options.causal &&
         call.q.extent(2) == head_size && has_chunks(call.q) && has_chunks(call.k) &&
         has_chunks(call.v) && has_chunks(call.out);
}

bool try_flash_attention(Queue& queue, const calls::Call& call) {
  if (const auto* plain = std::get_if<calls::Attention>(&call)) {
    if (!suits_flash(*plain, kFastHead)) return false;
    attend(queue, *plain, flash_attention, kFlashQueries);
    return true;
  }
  const auto* relative = std::get_if<calls::RelativeAttention>(&call);
  if (relative == nullptr || !suits_flash(relative->attention, kRelativeHead) ||
      relative->attention.options.key_bias || !has_chunks(relative->positions.keys)) {
    return false;
  }
  attend(queue, *relative, flash_relative_attention, kRelativeQueries, kRelativeHead);
  return true;
}

bool try_cross_attention(Queue& queue, const calls::MemoryAttention& call) {
  if (call.memory.precision == Precision::f32 || call.memory.head_size != kFastHead) return false;
  call.memory.precision == Precision::int8
      ? attend(queue, call, cross_byte_attention, kCrossByteKeys)
      : attend(queue, call, cross_attention, kCrossKeys);
  return true;
}

template <class Call>
FastPath path_for(const char* name, bool (*attempt)(Queue&, const Call&)) {
  return {name, [attempt](Queue& queue, const calls::Call& call) {
            const Call* own = std::get_if<Call>(&call);
            return own != nullptr && attempt(queue, *own);
          }};
}

// ---- cuBLASLt ----

DType operand_type(const ops::PackedWeights& weights) {
  return weights.precision == Precision::f32 ? DType::f32 : DType::f16;
}

/// The portable kernel reads the weights once for kNarrowRows rows, with the epilogue in the same
/// launch. int8 weights must first be written out as f16, which pays only for more rows, and whose
/// range is enough only if x is f16 too.
bool suits_library(const Tensor& x, const ops::PackedWeights& weights, int64_t rows) {
  if (weights.inputs() % kChunk != 0) return false;
  if (weights.precision != Precision::int8) return rows > kNarrowRows;
  return rows > kMostNarrowRows && x.dtype() == DType::f16;
}

bool library_takes(const Tensor& matrix, DType dtype) {
  const int unit = kProductAlignment / static_cast<int>(size_of(dtype));
  return matrix.dtype() == dtype && has_aligned_rows(matrix, unit) &&
         matrix.extent(1) % kChunk == 0 && matrix.stride(0) >= matrix.extent(1);
}

/// The weights with their padding. If they are int8, scratch memory in which to unpack them.
Tensor weight_matrix(Queue& queue, const ops::PackedWeights& weights) {
  const Shape padded = {round_up(weights.outputs(), kPackedRows), rows_of(weights).row_stride};
  if (weights.precision == Precision::int8) {
    return queue.scratch(weights.storage.device(), padded, DType::f16);
  }
  // The call's own reference keeps the buffer alive.
  const std::shared_ptr<Buffer> buffer(std::shared_ptr<void>(), &weights.storage.buffer());
  return Tensor::over(buffer, padded, {padded[1], 1}, operand_type(weights));
}

/// The library adds a bias of the operands' type and a residual. Its GELU is the tanh form, so an
/// activation, like an `out` that it cannot write, takes a pass of its own.
bool try_library_linear(CublasLt& library, Queue& queue, const calls::Linear& call) {
  const auto& [x, weights, out, epilogue] = call;
  if (!suits_library(x, weights, x.extent(0))) return false;
  const Device& device = x.device();
  const DType type = operand_type(weights);
  const DType result_type = out.dtype() == type ? type : DType::f32;
  const bool is_direct = library_takes(out, result_type);
  const bool is_fused = is_direct && epilogue.activation == ops::Activation::none &&
                        (!epilogue.bias || result_type == type) &&
                        (!epilogue.residual || library_takes(epilogue.residual, result_type));
  const bool converts_x = !library_takes(x, type);
  const bool converts_bias =
      is_fused && epilogue.bias && !library_takes(epilogue.bias.reshape({1, out.extent(1)}), type);
  const Tensor matrix = weight_matrix(queue, weights);
  const Product product = {
      .x = converts_x ? queue.scratch(device, x.shape(), type) : x,
      .weights = matrix.slice(1, 0, weights.inputs()),
      .bias = converts_bias ? queue.scratch(device, {out.extent(1)}, type)
              : is_fused    ? epilogue.bias
                            : Tensor(),
      .residual = is_fused ? epilogue.residual : Tensor(),
      .out = is_fused || (is_direct && !epilogue.residual)
                 ? out
                 : queue.scratch(device, {out.extent(0), matrix.extent(0)}, result_type)};
  if (!library.can_multiply(product)) return false;

  if (converts_x) run(queue, calls::Copy{x, product.x});
  if (converts_bias) run(queue, calls::Copy{epilogue.bias, product.bias});
  if (weights.precision == Precision::int8) {
    const int quads = narrow(matrix.count() / kRun);
    queue.launch(unpack, divide_up(quads, kGroupSize * kRun), {weights.storage, matrix}, {quads});
  }
  library.multiply(queue, product);
  if (!is_fused) apply_epilogue(queue, product.out.slice(1, 0, out.extent(1)), epilogue, out);
  return true;
}

bool try_library(CublasLt& library, Queue& queue, const calls::Call& call) {
  if (const auto* linear = std::get_if<calls::Linear>(&call)) {
    return try_library_linear(library, queue, *linear);
  }
  const auto* conv = std::get_if<calls::PackedConv>(&call);
  if (conv == nullptr || !suits_library(conv->x, conv->weights, conv->out.extent(2))) return false;
  unfold(queue, *conv, operand_type(conv->weights), [&](const calls::Linear& rest) {
    if (!try_library_linear(library, queue, rest)) run(queue, rest);
  });
  return true;
}

}  // namespace

std::vector<gpu::FastPath> fast_paths(CublasLt* library) {
  std::vector<FastPath> paths = {path_for("tensor_linear", try_tensor_linear),
                                 {"flash_attention", try_flash_attention},
                                 path_for("cross_attention", try_cross_attention)};
  if (library != nullptr) {
    paths.push_back({"cublaslt", [library](Queue& queue, const calls::Call& call) {
                       return try_library(*library, queue, call);
                     }});
  }
  return paths;
}

}  // namespace melisma::cuda
