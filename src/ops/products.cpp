// matmul, packed weights and the operators that take them.
#include "melisma/ops.h"
#include "ops/checker.h"

namespace melisma::ops {
namespace {

void check_weights(Checker& check, const PackedWeights& weights, int rank) {
  check("weights", weights.storage);
  if (weights.shape.rank() != rank) {
    check.reject(fmt::format("weights packed from rank {}", rank), to_string(weights.shape));
  }
}

void check_epilogue(Checker& check, const Epilogue& epilogue, const Tensor& out) {
  if (epilogue.bias) {
    const auto bias = check("bias", epilogue.bias);
    if (epilogue.bias.dtype() != DType::f32 && epilogue.bias.dtype() != DType::f16)
      bias.reject("f32 or f16");
    bias.shape({out.extent(1)}).contiguous();
    check("out", out).apart_from(epilogue.bias);
  }
  if (epilogue.residual) {
    const auto residual = check("residual", epilogue.residual);
    residual.type(out.dtype()).shape(out.shape());
    if (out.extent(1) > 1 && epilogue.residual.stride(1) != 1) {
      residual.reject("contiguous along its outputs");
    }
    check("out", out).in_place_or_apart_from(epilogue.residual);
  }
}

void check_linear(Checker& check, const calls::Linear& call, std::string_view x_name,
                  std::string_view out_name) {
  check_weights(check, call.weights, 2);
  check(x_name, call.x).floating().shape({kAny, call.weights.inputs()}).contiguous_rows();
  check(out_name, call.out)
      .floating()
      .shape({call.x.extent(0), call.weights.outputs()})
      .contiguous_rows()
      .apart_from(call.x);
  check_epilogue(check, call.epilogue, call.out);
}

void check_norm_linear(Checker& check, const calls::NormLinear& call, std::string_view out_name) {
  const auto& [x, gain, bias, normalised, epsilon] = call.norm;
  check_weights(check, call.linear.weights, 2);
  check("x", x).floating().shape({kAny, call.linear.weights.inputs()}).contiguous_rows();
  check("gain", gain).type(DType::f32).shape({x.extent(1)}).contiguous_rows();
  check("the norm's bias", bias).type(DType::f32).shape({x.extent(1)}).contiguous_rows();
  check.that(epsilon >= 0, "epsilon to be 0 or more", epsilon);
  check("normalised", normalised).shape(x.shape()).apart_from(x).apart_from(gain).apart_from(bias);
  check_linear(check, call.linear, "normalised", out_name);
  check(out_name, call.linear.out).apart_from(x).apart_from(gain).apart_from(bias);
  for (const Tensor& input : {call.linear.epilogue.bias, call.linear.epilogue.residual}) {
    if (input) check("normalised", normalised).apart_from(input);
  }
}

}  // namespace

void matmul(const Tensor& a, const Tensor& b, const Tensor& out) {
  constexpr int64_t kLongestExactSum = INT32_MAX / (128 * 128);
  Checker check("matmul");
  const auto left = check("a", a);
  const auto right = check("b", b);
  const auto result = check("out", out);
  left.min_rank(2);
  right.min_rank(2);
  const int64_t depth = a.extent(-1);
  if (a.dtype() == DType::i8) {
    right.type(DType::i8);
    result.type(DType::i32);
    check.that(depth <= kLongestExactSum, "an inner extent of at most 131071 for i8", depth);
  } else {
    left.floating();
    right.floating();
    result.floating();
  }

  Shape b_shape = b.rank() == 2 ? b.shape() : a.shape();
  b_shape[-2] = depth;
  b_shape[-1] = kAny;
  right.shape(b_shape);
  Shape out_shape = a.shape();
  out_shape[-1] = b.extent(-1);
  result.shape(out_shape).apart_from(a).apart_from(b);

  if (depth == 0) return check.run(out, calls::Fill{0, out});
  check.run(out, calls::Matmul{a, b, out});
}

PackedWeights pack(const Tensor& weights, Precision precision, float scale) {
  Checker check("pack");
  const auto argument = check("weights", weights);
  argument.floating().contiguous();
  if (weights.rank() < 2 || weights.rank() > 3 || weights.count() == 0) {
    argument.reject("of rank 2 or 3 and not empty");
  }
  PackedWeights packed{weights.shape(), precision, {}};
  check.run(weights,
            calls::Pack{weights.reshape({packed.outputs(), packed.inputs()}), scale, packed});
  return packed;
}

void linear(const Tensor& x, const PackedWeights& weights, const Tensor& out,
            const Epilogue& epilogue) {
  Checker check("linear");
  const calls::Linear call{x, weights, out, epilogue};
  check_linear(check, call, "x", "out");
  check.run(out, call);
}

void norm_linear(const Tensor& x, const Norm& norm, const Tensor& normalised,
                 const PackedWeights& weights, const Tensor& out, const Epilogue& epilogue) {
  Checker check("norm_linear");
  const calls::NormLinear call{{x, norm.gain, norm.bias, normalised, norm.epsilon},
                               {normalised, weights, out, epilogue}};
  check_norm_linear(check, call, "out");
  check.run(out, call);
}

void feed_forward(const Tensor& x, const FeedForward& layer, const Tensor& normalised,
                  const Tensor& middle, const Tensor& out) {
  Checker check("feed_forward");
  const Norm& norm = layer.norm;
  const Epilogue up{layer.up_bias, layer.activation};
  const Epilogue down{.bias = layer.down_bias, .residual = x};
  const calls::FeedForward call{
      {{x, norm.gain, norm.bias, normalised, norm.epsilon}, {normalised, layer.up, middle, up}},
      {middle, layer.down, out, down}};
  check_norm_linear(check, call.up, "middle");
  check_linear(check, call.down, "middle", "out");
  check("out", out).apart_from(normalised).apart_from(norm.gain).apart_from(norm.bias);
  if (up.bias) check("out", out).apart_from(up.bias);
  if (down.bias) {
    check("normalised", normalised).apart_from(down.bias);
    check("middle", middle).apart_from(down.bias);
  }
  check.that(layer.up.precision == layer.down.precision, "weights of one precision", "two");
  check.run(out, call);
}

void embedding(const PackedWeights& table, const Tensor& ids, const Tensor& out) {
  Checker check("embedding");
  check_weights(check, table, 2);
  check("ids", ids).type(DType::i32).shape({kAny});
  check("out", out).floating().shape({ids.extent(0), table.inputs()}).contiguous_rows();
  check.run(out, calls::PackedEmbedding{table, ids, out});
}

void conv1d(const Tensor& x, const PackedWeights& weights, const Tensor& out, const ConvAxis& axis,
            const Epilogue& epilogue) {
  Checker check("conv1d");
  check_weights(check, weights, 3);
  check("x", x).floating().shape({kAny, weights.shape[1], kAny});
  const int64_t length = conv_output_extent(x.extent(2), weights.shape[2], axis);
  const auto result = check("out", out);
  result.floating().shape({x.extent(0), weights.outputs(), length}).apart_from(x);
  if (out.extent(1) > 1 && out.stride(1) != 1) result.reject("contiguous along its outputs");
  check_epilogue(check, epilogue, out);
  check.run(out, calls::PackedConv{x, weights, out, axis, epilogue});
}

}  // namespace melisma::ops
