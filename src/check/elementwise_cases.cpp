// copy, fill, the functions of one element and of two, glu, add_n and its gradient.
#include <cmath>

#include "check/cases.h"
#include "check/epilogue.h"

namespace melisma::check {
namespace {

struct Map {
  std::string_view name;
  void (*op)(const Tensor&, const Tensor&);
  Bounded (*reference)(double);
  bool allows_in_place = true;
};

constexpr Map kCopy = {"copy", ops::copy, [](double x) { return Bounded{x}; }, false};
constexpr Map kTanh = {"tanh", ops::tanh, tanh_reference};
constexpr Map kGelu = {"gelu", ops::gelu, gelu_reference};
constexpr Map kRelu = {"relu", ops::relu, [](double x) { return Bounded{x < 0 ? 0 : x}; }};
constexpr Map kSilu = {"silu", ops::silu, silu_reference};

void check_map(Trial& trial, const Map& map, Array values, const Formats& formats) {
  const Operand& x = trial.input(std::move(values), formats.x);
  const Operand& out = formats.output_for(trial, x);
  Expected expected;
  for (const double value : x.values) expected.push_back(map.reference(value));
  trial.expect(out, std::move(expected));
  trial.run([&] { map.op(x.tensor, out.tensor); });
}

void add_map(Table& table, const Map& map, const Shape& shape, const Formats& formats = {},
             double range = 6) {
  if (formats.in_place && !map.allows_in_place) return;
  table.add(map.name, fmt::format("{} within {}, {}", to_string(shape), range, to_string(formats)),
            shape.count() * 10, [=](Trial& trial) {
              check_map(trial, map, trial.random.uniform(shape, -range, range), formats);
            });
}

/// Zero, NaN, and numbers of both signs from every binade of f32.
Array every_magnitude() {
  std::vector<double> values = {0, kNan, std::numeric_limits<float>::max()};
  for (int exponent = -125; exponent < 128; ++exponent) {
    for (const double factor : {1.0, -1.0, 1.7, -1.3})
      values.push_back(std::ldexp(factor, exponent));
  }
  return {{std::ssize(values)}, values};
}

/// Exact ties between neighbours in f16 and in bf16, with f16's subnormals and its overflow.
Array rounding_edges() {
  std::vector<double> values = {kInfinity, -kInfinity, kNan, 65504, 65519, 65520, -65520, 3.4e38};
  for (int halves = 0; halves < 8; ++halves) {
    for (const double nudge : {0.0, 0x1p-23, -0x1p-23}) {
      values.push_back(1 + halves * 0x1p-11 + nudge);
      values.push_back(-1 - halves * 0x1p-8 + nudge);
      values.push_back((halves + nudge * 8) * 0x1p-25);
      values.push_back(0x1p-14 - (halves + nudge * 4096) * 0x1p-25);
    }
  }
  return {{std::ssize(values)}, values};
}

void add_maps(Table& table, const Map& map) {
  for (const int64_t count :
       {0, 1, 3, 7, 8, 9, 15, 16, 17, 63, 65, 255, 257, 1025, 4100, 100'003}) {
    add_map(table, map, {count});
  }
  for (const Shape& shape : {Shape{}, {3, 0, 2}, {2, 1, 2, 1, 2, 3, 1, 2}, {1500, 1536}}) {
    add_map(table, map, shape);
  }
  for (const Formats& formats : row_formats()) add_map(table, map, {2, 3, 37}, formats);
  for (const Shape& shape : {Shape{2, 17, 19}, {3, 130, 257}}) {
    add_map(table, map, shape, {{f32, strided}, {f16, transposed}});
    add_map(table, map, shape, {{f32, transposed}, {f32}});
    add_map(table, map, shape, {{bf16, outer_swapped}, {f32, strided}});
    add_map(table, map, shape, {.x = {f32, strided}, .in_place = true});
  }
  add_map(table, map, {2000}, {}, 150);
  table.add(map.name, "every magnitude", 10'000,
            [=](Trial& trial) { check_map(trial, map, every_magnitude(), {}); });
}

void add_conversions(Table& table) {
  for (const Formats& formats : row_formats()) {
    if (formats.in_place) continue;
    table.add("copy", "ties and limits, " + to_string(formats), 1000,
              [=](Trial& trial) { check_map(trial, kCopy, rounding_edges(), formats); });
  }
  for (const DType dtype : {i32, i8}) {
    const Formats formats = {{dtype, strided}, {dtype, transposed}};
    const int64_t limit = dtype == i8 ? 128 : int64_t{1} << 31;
    table.add("copy", to_string(formats), 1000, [=](Trial& trial) {
      check_map(trial, kCopy, trial.random.integers({5, 19}, -limit, limit), formats);
    });
  }
}

void add_fill(Table& table, const Shape& shape, const Format& format, float value) {
  table.add("fill", fmt::format("{} {} with {}", to_string(shape), to_string(format), value),
            shape.count(), [=](Trial& trial) {
              const Operand& out = trial.output(shape, format);
              trial.expect(out, Expected(shape.count(), {value}));
              trial.run([&] { ops::fill(value, out.tensor); });
            });
}

struct Term {
  Shape shape;
  Format format = {};
};

struct SumCase {
  std::vector<Term> inputs;
  Term out;
  std::optional<int> in_place_of = {};  ///< The input that is also the output.
  std::optional<ops::Range> rows = {};
};

std::string describe(const SumCase& sum) {
  const auto term = [](const Term& t) { return to_string(t.shape) + " " + to_string(t.format); };
  std::string text = term(sum.inputs[0]);
  if (sum.inputs.size() > 4) {
    text += fmt::format(" and {} more", sum.inputs.size() - 1);
  } else {
    for (const Term& input : std::span(sum.inputs).subspan(1)) text += " + " + term(input);
  }
  text += sum.in_place_of ? fmt::format(" into input {}", *sum.in_place_of) : " = " + term(sum.out);
  return sum.rows ? fmt::format("{}, rows {} to {}", text, sum.rows->begin, sum.rows->end) : text;
}

/// For each element of `whole`, the element of `part` that repeats there.
std::vector<int64_t> repeats_of(const Shape& part, const Shape& whole) {
  Shape periods = whole;
  Shape strides = whole;
  int64_t stride = 1;
  for (int axis = -1; axis >= -whole.rank(); --axis) {
    periods[axis] = axis >= -part.rank() ? part[axis] : 1;
    strides[axis] = stride;
    stride *= periods[axis];
  }
  return offsets_of(whole, strides, periods);
}

struct Pairing {
  void (*op)(const Tensor&, const Tensor&, const Tensor&);
  Bounded (*reference)(double, double);
};

Pairing pairing_of(std::string_view op) {
  if (op == "multiply") return {ops::multiply, [](double a, double b) { return Bounded{a * b}; }};
  if (op == "maximum")
    return {ops::maximum, [](double a, double b) { return Bounded{std::max(a, b)}; }};
  if (op == "maximum_magnitude") {
    return {ops::maximum_magnitude,
            [](double a, double b) { return Bounded{std::max(std::abs(a), std::abs(b))}; }};
  }
  if (op == "gate") {
    return {ops::gate, [](double a, double b) {
              return Bounded{a * sigmoid_reference(b), 1e-6 * std::abs(a)};
            }};
  }
  return {ops::add, [](double a, double b) { return Bounded{a + b}; }};
}

/// For add_n, and the functions of two elements.
void check_sum(Trial& trial, const SumCase& sum, std::string_view op) {
  const Pairing pairing = pairing_of(op);
  const Shape& shape = sum.out.shape;
  std::vector<Tensor> inputs;
  const Operand* out = nullptr;
  Expected expected(shape.count());
  for (const Term& term : sum.inputs) {
    const Operand& input = trial.input(trial.random.bell(term.shape), term.format);
    if (sum.in_place_of == std::ssize(inputs)) out = &input;
    const std::vector<int64_t> repeats = repeats_of(term.shape, shape);
    for (size_t i = 0; i < expected.size(); ++i) {
      // A sum of two is rounded correctly; each further term inherits one rounding.
      if (inputs.size() >= 2) expected[i].bound += 2 * kRoundoff * std::abs(expected[i].value);
      const double value = input.values[repeats[i]];
      const Bounded next =
          inputs.empty() ? Bounded{value} : pairing.reference(expected[i].value, value);
      expected[i] = {next.value, expected[i].bound + next.bound};
    }
    inputs.push_back(input.tensor);
  }
  if (out == nullptr) {
    out = sum.rows ? &trial.input(trial.random.bell(shape), sum.out.format)
                   : &trial.output(shape, sum.out.format);
  }
  for (int64_t i = 0; sum.rows && i < shape.count(); ++i) {
    const int64_t row = i / shape[-1] % shape[-2];
    if (row < sum.rows->begin || row >= sum.rows->end) expected[i] = {out->values[i]};
  }
  trial.expect(*out, std::move(expected));
  trial.run([&] {
    op == "add_n" ? ops::add_n(inputs, out->tensor, sum.rows)
                  : pairing.op(inputs[0], inputs[1], out->tensor);
  });
}

void add_sum(Table& table, std::string_view op, const SumCase& sum) {
  table.add(op, describe(sum), sum.out.shape.count() * std::ssize(sum.inputs) * 5,
            [=](Trial& trial) { check_sum(trial, sum, op); });
}

void add_pairs(Table& table, std::string_view op) {
  const std::vector<std::array<Shape, 3>> shapes = {
      {{{}, {}, {}}},
      {{{0, 4}, {4}, {0, 4}}},
      {{{1}, {1}, {1}}},
      {{{6}, {2}, {6}}},
      {{{33}, {}, {33}}},
      {{{3, 1}, {1, 4}, {3, 4}}},
      {{{17}, {5, 17}, {5, 17}}},
      {{{5, 17}, {5, 1}, {5, 17}}},
      {{{2, 303}, {3}, {2, 303}}},
      {{{2, 99}, {1, 33}, {2, 99}}},
      {{{4, 6, 9, 10}, {2, 3, 3, 5}, {4, 6, 9, 10}}},
      {{{2, 6, 1, 4}, {4, 3, 5, 12}, {4, 6, 5, 12}}},
      {{{2, 1, 2, 1, 2, 1, 2, 1}, {2, 1, 2, 1, 2, 1, 3}, {2, 2, 2, 2, 2, 2, 2, 3}}},
      {{{100'003}, {100'003}, {100'003}}},
      {{{7 * 30'011}, {7}, {7 * 30'011}}},
      {{{3 * 40'009}, {40'009}, {3 * 40'009}}},
      {{{384, 3000}, {384, 1}, {384, 3000}}},
      {{{2, 1500, 384}, {1500, 384}, {2, 1500, 384}}}};
  for (const auto& [a, b, out] : shapes) add_sum(table, op, {{{a}, {b}}, {out}});
  const Shape whole = {2, 6, 34};
  const Shape part = {3, 17};
  for (const DType a : kFloatingTypes) {
    for (const DType b : kFloatingTypes) {
      add_sum(table, op, {{{whole, {a}}, {whole, {b}}}, {whole, {f32}}});
      add_sum(table, op, {{{whole, {a}}, {part, {b}}}, {whole}, 0});
    }
  }
  for (const Layout layout : {unaligned, padded, outer_swapped, strided, transposed}) {
    add_sum(table, op, {{{whole, {f32, layout}}, {whole}}, {whole, {f16}}});
    add_sum(table, op, {{{whole}, {part, {f16, layout}}}, {whole, {f32, layout}}});
    add_sum(table, op, {{{part}, {whole, {f32, layout}}}, {whole}, 1});
  }
}

void add_layers(Table& table) {
  const Shape shape = {3, 4, 5, 7};
  for (const DType dtype : kFloatingTypes) {
    for (const int count : {1, 2, 3, 5, 9, 17, 40}) {
      const Shape small = {2, 3, 19};
      add_sum(table, "add_n", {std::vector<Term>(count, {small, {dtype}}), {small, {dtype}}});
      add_sum(table, "add_n", {std::vector<Term>(count, {small, {dtype}}), {small}, count - 1});
    }
  }
  const std::vector<Term> mixed = {
      {{1, 4, 5, 7}, {f16}}, {shape, {f32, strided}}, {{7}, {bf16}}, {{2, 5, 1}, {f32, padded}}};
  add_sum(table, "add_n", {mixed, {shape, {f16, transposed}}});
  add_sum(table, "add_n", {mixed, {shape}, 1});
  for (const ops::Range rows : {ops::Range{0, 1}, {2, 4}, {4, 5}, {3, 3}, {0, 5}}) {
    add_sum(table, "add_n", {mixed, {shape}, {}, rows});
    add_sum(table, "add_n", {{{shape}, {shape}, {{7}}}, {shape}, 0, rows});
  }
  add_sum(table, "add_n", {{{{2, 6, 5}}, {{3, 5}}}, {{2, 6, 5}}, {}, ops::Range{2, 5}});
  add_sum(table, "add_n", {std::vector<Term>(3, {{0, 3}}), {{0, 3}}});
  add_sum(table, "add_n", {std::vector<Term>(4, {{1500, 384}}), {{1500, 384}}});
}

void add_glu(Table& table, const Shape& shape, const Formats& formats, double range = 6) {
  const std::string name =
      fmt::format("{} within {}, {}", to_string(shape), range, to_string(formats));
  table.add("glu", name, shape.count() * 10, [=](Trial& trial) {
    const Operand& x = trial.input(trial.random.uniform(shape, -range, range), formats.x);
    Shape halved = shape;
    halved[-1] /= 2;
    const Operand& out = trial.output(halved, formats.out);
    Expected expected;
    for (int64_t r = 0; r < x.rows(); ++r) {
      for (int64_t i = 0; i < halved[-1]; ++i) {
        const double value = x.row(r)[i];
        expected.push_back(
            {value * sigmoid_reference(x.row(r)[halved[-1] + i]), 1e-6 * std::abs(value)});
      }
    }
    trial.expect(out, std::move(expected));
    trial.run([&] { ops::glu(x.tensor, out.tensor); });
  });
}

void check_gradient(Trial& trial, const SumCase& sum) {
  const Operand& gradient = trial.input(trial.random.bell(sum.out.shape), sum.out.format);
  std::vector<Tensor> outs;
  for (const Term& term : sum.inputs) {
    const Operand& out = trial.output(term.shape, term.format);
    const std::vector<int64_t> repeats = repeats_of(term.shape, gradient.shape);
    const int64_t terms = gradient.shape.count() / term.shape.count();
    Expected expected(term.shape.count());
    for (size_t i = 0; i < repeats.size(); ++i) {
      Bounded& total = expected[repeats[i]];
      total.value += gradient.values[i];
      if (terms > 1) total.bound += sum_roundoff(terms) * std::abs(gradient.values[i]);
    }
    trial.expect(out, std::move(expected));
    outs.push_back(out.tensor);
  }
  trial.run([&] { ops::add_n_gradient(gradient.tensor, outs); });
}

}  // namespace

void add_cases(Table& table, Of<calls::Copy>) {
  add_maps(table, kCopy);
  add_conversions(table);
}

void add_cases(Table& table, Of<calls::Unary>) {
  for (const Map& map : {kTanh, kGelu, kRelu, kSilu}) add_maps(table, map);
}

void add_cases(Table& table, Of<calls::Sum>) {
  add_pairs(table, "add");
  add_layers(table);
}

void add_cases(Table& table, Of<calls::Binary>) {
  for (const char* op : {"multiply", "gate", "maximum", "maximum_magnitude"}) add_pairs(table, op);
  for (const int64_t half : {0, 1, 7, 16, 33, 1025}) add_glu(table, {3, 2 * half}, {});
  add_glu(table, {375, 2048}, {});
  add_glu(table, {2, 200}, {}, 150);
  for (const Formats& formats : row_formats()) {
    if (!formats.in_place) add_glu(table, {2, 3, 38}, formats);
  }
  add_glu(table, {2, 17, 18}, {{f32, strided}, {f16, transposed}});
}

void add_cases(Table& table, Of<calls::Fill>) {
  for (const Shape& shape : {Shape{}, {0}, {1}, {17}, {300, 1001}}) add_fill(table, shape, {}, 0);
  for (const DType dtype : kFloatingTypes) {
    for (const Layout layout : {unaligned, padded, strided, transposed}) {
      add_fill(table, {2, 3, 19}, {dtype, layout}, -0.3F);
    }
    add_fill(table, {9}, {dtype}, -std::numeric_limits<float>::infinity());
  }
}

void add_cases(Table& table, Of<calls::SumRepeats>) {
  const Shape shape = {4, 6, 18};
  const std::vector<SumCase> sums = {
      {{{shape}, {shape, {f16}}, {shape, {bf16, strided}}}, {shape}},
      {{{{1, 6, 18}}, {{18}}, {{6, 1}}, {{}}}, {shape}},
      {{{{2, 3, 9}, {f16}}, {{2, 6}, {f32, transposed}}}, {shape, {f16, strided}}},
      {{{{1, 5}}}, {{0, 5}}},
      {{{{384}}, {{300, 1}}, {{100, 128}}}, {{2, 300, 384}}}};
  for (const SumCase& sum : sums) {
    table.add("add_n_gradient", describe(sum), sum.out.shape.count() * 20,
              [=](Trial& trial) { check_gradient(trial, sum); });
  }
}

}  // namespace melisma::check
