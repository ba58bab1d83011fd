#include "backends/metal/fast_paths.h"

#include "backends/gpu/operators.h"
#include "core/arithmetic.h"

namespace melisma::metal {
namespace {

constexpr gpu::Kernel<gpu::MatmulParams> kLinear{{"metal/products", "simdgroup_linear"}};
constexpr gpu::Kernel<gpu::AttentionParams> kAttention{{"metal/attention", "simdgroup_attention"}};

bool suits(const ops::PackedWeights& weights, int64_t rows) {
  return weights.precision == ops::Precision::f16 && rows > gpu::kMostNarrowRows;
}

void multiply(gpu::Queue& queue, const calls::Linear& call) {
  const gpu::MatmulParams params = gpu::params_of(call);
  queue.launch(kLinear, divide_up(params.rows, gpu::kTile) * divide_up(params.columns, gpu::kTile),
               {call.x, call.weights.storage, call.epilogue.bias, call.epilogue.residual, call.out},
               params);
}

bool try_product(gpu::Queue& queue, const calls::Call& call) {
  if (const auto* linear = std::get_if<calls::Linear>(&call)) {
    if (!suits(linear->weights, linear->out.extent(0))) return false;
    multiply(queue, *linear);
    return true;
  }
  const auto* conv = std::get_if<calls::PackedConv>(&call);
  if (conv == nullptr || !suits(conv->weights, conv->out.extent(2))) return false;
  gpu::unfold(queue, *conv, DType::f16, [&](const calls::Linear& rest) { multiply(queue, rest); });
  return true;
}

bool try_attention(gpu::Queue& queue, const calls::Call& call) {
  const auto* attention = std::get_if<calls::Attention>(&call);
  if (attention == nullptr || attention->options.precision == ops::Precision::f32 ||
      attention->q.extent(2) != gpu::kFastHead) {
    return false;
  }
  gpu::attend(queue, *attention, kAttention, gpu::kTile);
  return true;
}

}  // namespace

std::vector<gpu::FastPath> simdgroup_paths() {
  return {{"simdgroup_product", try_product}, {"simdgroup_attention", try_attention}};
}

}  // namespace melisma::metal
