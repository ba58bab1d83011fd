#include "check/cases.h"
#include "check/product_reference.h"

namespace melisma::check {
namespace {

struct MatmulCase {
  Shape a;
  Shape b;
  Format a_format = {};
  Format b_format = {};
  Format out_format = {};
  bool extremes = false;  ///< Only -128 and 127, whose pairs of products overflow 16 bits.
};

Array draw(Random& random, const Shape& shape, const MatmulCase& matmul) {
  if (matmul.a_format.dtype != i8) return random.bell(shape);
  if (!matmul.extremes) return random.integers(shape, -128, 128);
  Array values = random.integers(shape, 0, 4);
  for (double& value : values.values) value = value == 0 ? 127 : -128;
  return values;
}

/// Matrix number `index` of a batch.
Array matrix_of(const Array& batch, int64_t index) {
  const Shape shape = {batch.shape[-2], batch.shape[-1]};
  const auto first = batch.values.begin() + index * shape.count();
  return {shape, std::vector(first, first + shape.count())};
}

void check_matmul(Trial& trial, const MatmulCase& matmul) {
  const Operand& a = trial.input(draw(trial.random, matmul.a, matmul), matmul.a_format);
  const Operand& b = trial.input(draw(trial.random, matmul.b, matmul), matmul.b_format);
  Shape shape = matmul.a;
  shape[-1] = matmul.b[-1];
  const Operand& out = trial.output(shape, matmul.out_format);
  Expected expected;
  for (int64_t index = 0; std::ssize(expected) < shape.count() && a.width() > 0; ++index) {
    const Array columns = transpose(matrix_of(b, matmul.b.rank() == 2 ? 0 : index));
    for (const Bounded& sum : product(matrix_of(a, index), columns)) {
      expected.push_back({sum.value, matmul.out_format.dtype == i32 ? 0 : sum.bound});
    }
  }
  expected.resize(shape.count());  // A sum of no terms is 0.
  trial.expect(out, std::move(expected));
  trial.run([&] { ops::matmul(a.tensor, b.tensor, out.tensor); });
}

void add_matmul(Table& table, const MatmulCase& matmul) {
  table.add("matmul",
            fmt::format("{} {} by {} {} to {}{}", to_string(matmul.a), to_string(matmul.a_format),
                        to_string(matmul.b), to_string(matmul.b_format),
                        to_string(matmul.out_format), matmul.extremes ? ", extremes" : ""),
            matmul.a.count() * matmul.b[-1], [=](Trial& trial) { check_matmul(trial, matmul); });
}

}  // namespace

void add_cases(Table& table, Of<calls::Matmul>) {
  const std::vector<std::array<Shape, 2>> shapes = {{{{0, 3}, {3, 2}}},
                                                    {{{2, 0}, {0, 3}}},
                                                    {{{2, 3}, {3, 0}}},
                                                    {{{1, 1}, {1, 1}}},
                                                    {{{1, 65}, {65, 33}}},
                                                    {{{33, 65}, {65, 1}}},
                                                    {{{5, 3}, {3, 15}}},
                                                    {{{6, 16}, {16, 16}}},
                                                    {{{7, 17}, {17, 17}}},
                                                    {{{13, 31}, {31, 63}}},
                                                    {{{65, 7}, {7, 65}}},
                                                    {{{3, 5, 9}, {9, 7}}},
                                                    {{{2, 3, 4, 5}, {2, 3, 5, 6}}},
                                                    {{{129, 257}, {257, 127}}},
                                                    {{{9, 2051}, {2051, 35}}},
                                                    {{{3, 40}, {40, 4099}}},
                                                    {{{6, 100, 64}, {6, 64, 150}}},
                                                    {{{1500, 384}, {384, 384}}}};
  for (const auto& [a, b] : shapes) {
    add_matmul(table, {a, b});
    add_matmul(table, {a, b, {i8}, {i8}, {i32}});
  }
  const Shape a = {2, 7, 35};
  const Shape b = {2, 35, 19};
  for (const DType a_type : kFloatingTypes) {
    for (const DType b_type : kFloatingTypes) {
      add_matmul(table, {a, b, {a_type}, {b_type}, {b_type}});
    }
  }
  for (const Layout layout : {unaligned, padded, outer_swapped, strided, transposed}) {
    add_matmul(table, {a, b, {f32, layout}, {}, {f32, layout}});
    add_matmul(table, {a, b, {f16}, {f16, layout}});
    add_matmul(table, {a, b, {i8, layout}, {i8, layout}, {i32, layout}});
  }
  // An output that is narrower than the sums must not hold the partial ones.
  add_matmul(table, {{9, 2051}, {2051, 35}, {}, {}, {bf16}});
  add_matmul(table, {{5, 130}, {130, 17}, {i8}, {i8}, {i32}, true});
  add_matmul(table, {{5, 5121}, {5121, 17}, {i8}, {i8}, {i32}, true});
}

}  // namespace melisma::check
