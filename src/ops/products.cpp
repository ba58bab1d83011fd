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
    check("bias", epilogue.bias).type(DType::f32).shape({out.extent(1)}).contiguous();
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
  check_weights(check, weights, 2);
  check("x", x).floating().shape({kAny, weights.inputs()}).contiguous_rows();
  check("out", out)
      .floating()
      .shape({x.extent(0), weights.outputs()})
      .contiguous_rows()
      .apart_from(x);
  check_epilogue(check, epilogue, out);
  check.run(out, calls::Linear{x, weights, out, epilogue});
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
