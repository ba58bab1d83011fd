// im2col, conv1d with plain and with packed weights, conv2d and depthwise_conv.
#include "check/cases.h"
#include "check/epilogue.h"

namespace melisma::check {
namespace {

using ops::ConvAxis;

/// x is [batch, channels, length] or [batch, channels, height, width], and the weights likewise.
struct ConvCase {
  Shape x;
  Shape weights;
  ConvAxis horizontal = {};
  ConvAxis vertical = {};
  Formats formats = {};
  Format weight_format = {};
  int groups = 1;

  bool is_2d() const { return x.rank() == 4; }
  int64_t height() const { return is_2d() ? x[2] : 1; }
  int kernel_rows() const { return is_2d() ? static_cast<int>(weights[2]) : 1; }
  int kernel_columns() const { return static_cast<int>(weights[-1]); }
  int64_t out_height() const { return extent(height(), kernel_rows(), vertical); }
  int64_t out_width() const { return extent(x[-1], kernel_columns(), horizontal); }
  int64_t patch() const { return x[1] * kernel_rows() * kernel_columns(); }
  int64_t cells() const { return x[0] * out_height() * out_width() * patch(); }

  static int64_t extent(int64_t input, int64_t taps, const ConvAxis& axis) {
    return (input + 2 * axis.padding - axis.dilation * (taps - 1) - 1) / axis.stride + 1;
  }
};

std::string describe(const ConvCase& conv) {
  const auto axis = [](const ConvAxis& a) {
    return fmt::format("stride {} padding {} dilation {}", a.stride, a.padding, a.dilation);
  };
  return fmt::format("{} by {} {}{}, {}{}, {}", to_string(conv.x), to_string(conv.weights),
                     to_string(conv.weight_format),
                     conv.groups > 1 ? fmt::format(" in {} groups", conv.groups) : "",
                     conv.is_2d() ? axis(conv.vertical) + " x " : "", axis(conv.horizontal),
                     to_string(conv.formats));
}

/// [batch, (out height,) out width, patch]
Array patches(const Array& x, const ConvCase& conv) {
  Array result(conv.is_2d() ? Shape{x.shape[0], conv.out_height(), conv.out_width(), conv.patch()}
                            : Shape{x.shape[0], conv.out_width(), conv.patch()},
               0);
  const auto source = [](int64_t output, int64_t tap, const ConvAxis& axis) {
    return output * axis.stride + tap * axis.dilation - axis.padding;
  };
  for (int64_t r = 0; r < result.rows(); ++r) {
    const int64_t item = r / conv.out_width() / conv.out_height();
    const int64_t out_row = r / conv.out_width() % conv.out_height();
    for (int64_t i = 0; i < conv.patch(); ++i) {
      const int64_t channel = i / conv.kernel_columns() / conv.kernel_rows();
      const int64_t row =
          source(out_row, i / conv.kernel_columns() % conv.kernel_rows(), conv.vertical);
      const int64_t column =
          source(r % conv.out_width(), i % conv.kernel_columns(), conv.horizontal);
      if (row < 0 || row >= conv.height() || column < 0 || column >= x.width()) continue;
      result.row(r)[i] = x.row((item * x.shape[1] + channel) * conv.height() + row)[column];
    }
  }
  return result;
}

/// [batch, positions, outputs]
Expected convolved(const Array& x, const Array& weights, const ConvCase& conv,
                   ops::Precision precision = ops::Precision::f32) {
  const Array all = patches(x, conv);
  if (conv.groups == 1)
    return product(all, {{conv.weights[0], conv.patch()}, weights.values}, precision);
  const int64_t terms = conv.patch() / conv.groups;
  const Array filters({conv.weights[0], terms}, weights.values);
  Expected expected;
  for (int64_t r = 0; r < all.rows(); ++r) {
    for (int64_t output = 0; output < filters.rows(); ++output) {
      const Row patch = all.row(r).subspan(output * conv.groups / filters.rows() * terms, terms);
      const Row filter = filters.row(output);
      expected.push_back(
          {dot(patch, filter),
           sum_roundoff(terms) * std::sqrt(dot(patch, patch) * dot(filter, filter))});
    }
  }
  return expected;
}

void check_im2col(Trial& trial, const ConvCase& conv) {
  const Operand& x = trial.input(trial.random.bell(conv.x), conv.formats.x);
  const Array expected = patches(x, conv);
  const Operand& out = trial.output(expected.shape, conv.formats.out);
  trial.expect(out, exactly(expected.values));
  trial.run([&] {
    conv.is_2d() ? ops::im2col(x.tensor, conv.kernel_rows(), conv.kernel_columns(), out.tensor,
                               conv.vertical, conv.horizontal)
                 : ops::im2col(x.tensor, conv.kernel_columns(), out.tensor, conv.horizontal);
  });
}

void check_conv(Trial& trial, const ConvCase& conv) {
  const Operand& x = trial.input(trial.random.bell(conv.x), conv.formats.x);
  const Operand& weights = trial.input(trial.random.bell(conv.weights), conv.weight_format);
  Shape shape = {conv.x[0], conv.weights[0]};
  if (conv.is_2d()) shape.push_back(conv.out_height());
  shape.push_back(conv.out_width());
  const Operand& out = trial.output(shape, conv.formats.out);
  trial.expect(out, transpose(convolved(x, weights, conv), conv.out_height() * conv.out_width(),
                              conv.weights[0]));
  trial.run([&] {
    conv.is_2d() ? ops::conv2d(x.tensor, weights.tensor, out.tensor, conv.vertical, conv.horizontal,
                               conv.groups)
                 : ops::conv1d(x.tensor, weights.tensor, out.tensor, conv.horizontal, conv.groups);
  });
}

void check_packed_conv(Trial& trial, const ConvCase& conv, ops::Precision precision,
                       const EpilogueCase& epilogue) {
  const Operand& x = trial.input(trial.random.bell(conv.x), conv.formats.x);
  const Operand& weights = trial.input(trial.random.bell(conv.weights), conv.weight_format);
  ProductOutput y =
      expect_product(trial, convolved(x, weights, conv, precision),
                     {conv.x[0], conv.out_width(), conv.weights[0]}, conv.formats.out, epilogue);
  if (y.epilogue.residual) y.epilogue.residual = y.epilogue.residual.transpose(1, 2);
  trial.run([&] {
    ops::conv1d(x.tensor, ops::pack(weights.tensor, precision), y.out.transpose(1, 2),
                conv.horizontal, y.epilogue);
  });
}

/// As the models call it, with the channels last in memory; conv2d's groups reach other layouts.
void check_depthwise(Trial& trial, const ConvCase& conv, const EpilogueCase& epilogue) {
  const auto channels_first = [](const Tensor& t) { return t.transpose(-2, -1).transpose(-3, -2); };
  const auto planes_of = [](const Operand& held, const Shape& shape) {
    return Array(shape, transpose(held.values, shape[2] * shape[3], held.width()));
  };
  const int64_t channels = conv.weights[0];
  const Operand& x =
      trial.input(trial.random.bell({conv.x[0], conv.x[2], conv.x[3], conv.x[1]}), conv.formats.x);
  const Operand& weights = trial.input(
      trial.random.bell({conv.weights[2], conv.weights[3], channels}), conv.weight_format);
  const ProductOutput y = expect_product(
      trial, convolved(planes_of(x, conv.x), planes_of(weights, conv.weights), conv),
      {conv.x[0], conv.out_height(), conv.out_width(), channels}, conv.formats.out, epilogue);
  trial.run([&] {
    ops::depthwise_conv(channels_first(x.tensor), channels_first(weights.tensor),
                        channels_first(y.out),
                        {conv.vertical, conv.horizontal, y.epilogue.bias, y.epilogue.activation});
  });
}

void add_depthwise(Table& table, ConvCase conv, const EpilogueCase& epilogue) {
  conv.groups = static_cast<int>(conv.x[1]);
  table.add("depthwise_conv", describe(conv) + to_string(epilogue),
            conv.cells() / conv.groups * conv.weights[0] * 10,
            [=](Trial& trial) { check_depthwise(trial, conv, epilogue); });
}

void add_packed(Table& table, const ConvCase& conv, const EpilogueCase& epilogue = {}) {
  for (const ops::Precision precision : kPrecisions) {
    table.add("packed conv1d",
              fmt::format("{} {}{}", name_of(precision), describe(conv), to_string(epilogue)),
              conv.cells() * conv.weights[0],
              [=](Trial& trial) { check_packed_conv(trial, conv, precision, epilogue); });
  }
}

std::vector<ConvCase> in_one_dimension() {
  return {{{0, 2, 5}, {3, 2, 3}},
          {{1, 1, 1}, {1, 1, 1}},
          {{1, 1, 1}, {2, 1, 3}, {1, 1}},
          {{1, 3, 5}, {2, 3, 5}},
          {{3, 5, 17}, {7, 5, 3}, {1, 1}},
          {{2, 4, 33}, {17, 4, 3}, {2, 1}},
          {{2, 3, 34}, {5, 3, 4}, {3, 2, 2}},
          {{2, 3, 9}, {4, 3, 2}, {1, 6}},  // Some outputs see nothing but padding.
          {{1, 2, 40}, {3, 2, 2}, {5, 0, 7}},
          {{2, 33, 15}, {9, 33, 1}},
          {{2, 1, 640}, {258, 1, 256}, {128}},
          {{5, 129, 4}, {128, 129, 3}, {1, 1}},
          {{3, 64, 257}, {33, 64, 3}, {2, 1}},
          {{1, 700, 40}, {20, 700, 3}, {1, 2, 2}}};
}

std::vector<ConvCase> in_two_dimensions() {
  return {{{0, 1, 3, 3}, {2, 1, 3, 3}},
          {{1, 1, 1, 1}, {1, 1, 1, 1}},
          {{1, 2, 1, 1}, {3, 2, 3, 3}, {1, 1}, {1, 1}},
          {{2, 3, 5, 7}, {7, 3, 3, 3}, {1, 1}, {1, 1}},
          {{2, 2, 9, 17}, {3, 2, 2, 3}, {2, 1, 1}, {1, 0, 3}},
          {{1, 3, 11, 10}, {5, 3, 4, 1}, {1, 3, 2}, {3, 2, 1}},
          {{2, 3, 8, 12}, {4, 3, 4, 4}, {4}, {4}},
          {{1, 17, 4, 9}, {13, 17, 1, 1}},
          {{2, 3, 57, 63}, {17, 3, 7, 7}, {2, 3}, {2, 3}},
          {{2, 3, 23, 41}, {8, 3, 3, 4}, {1, 5, 2}, {1, 0, 3}},
          {{1, 2, 3, 700}, {1, 2, 2, 1}, {}, {1, 2}},
          {{1, 130, 9, 33}, {14, 130, 3, 3}, {1, 1}, {1, 1}},
          {{2, 64, 28, 28}, {64, 64, 3, 3}, {1, 1}, {1, 1}}};
}

void append_formats(ConvCase conv, std::vector<ConvCase>& cases) {
  for (const DType x : kFloatingTypes) {
    for (const DType other : kFloatingTypes) {
      conv.formats = {{x}, {other}};
      conv.weight_format = {other};
      cases.push_back(conv);
    }
  }
  for (const Layout layout : {unaligned, padded, outer_swapped, strided, transposed}) {
    conv.formats = {{f32, layout}, {f32, layout}};
    conv.weight_format = {f32, layout};
    cases.push_back(conv);
  }
}

std::vector<ConvCase> unpacked_cases() {
  std::vector<ConvCase> cases = in_one_dimension();
  cases.push_back({{1, 80, 3000}, {384, 80, 3}, {1, 1}});
  for (const ConvCase& conv : in_two_dimensions()) cases.push_back(conv);
  append_formats({{2, 3, 19}, {5, 3, 3}, {1, 1}}, cases);
  append_formats({{2, 2, 5, 6}, {3, 2, 3, 2}, {2, 1}, {1, 1}}, cases);
  return cases;
}

std::vector<ConvCase> grouped_cases() {
  std::vector<ConvCase> cases = {
      {.x = {2, 6, 17}, .weights = {9, 2, 3}, .horizontal = {2, 1}, .groups = 3},
      {.x = {1, 3, 9}, .weights = {6, 1, 2}, .groups = 3},
      {.x = {2, 4, 7, 6}, .weights = {6, 2, 3, 2}, .vertical = {1, 1}, .groups = 2},
      {.x = {1, 3, 0}, .weights = {3, 1, 3}, .horizontal = {1, 2}, .groups = 3},
      {.x = {2, 19, 33}, .weights = {19, 1, 9}, .horizontal = {1, 4}, .groups = 19}};
  append_formats({.x = {2, 5, 6, 7}, .weights = {5, 1, 3, 2}, .horizontal = {2, 1}, .groups = 5},
                 cases);
  return cases;
}

}  // namespace

void add_cases(Table& table, Of<calls::DepthwiseConv>) {
  using enum ops::Activation;
  for (const int64_t channels : {1, 3, 16, 33, 131}) {
    add_depthwise(table, {{2, channels, 1, 5}, {channels, 1, 1, 9}, {1, 4}}, {true, silu});
    add_depthwise(table, {{1, 1, 5, 4}, {channels, 1, 3, 3}, {2, 1}, {2, 1}}, {true, relu});
  }
  add_depthwise(table, {{2, 9, 8, 7}, {9, 1, 2, 3}, {1, 5, 2}, {3, 2, 3}}, {false, gelu});
  add_depthwise(
      table, {{1, 17, 4, 5}, {17, 1, 3, 3}, {2, 1}, {2, 1}, {{f16, padded}, {bf16, padded}}, {f16}},
      {true});
  add_depthwise(table,
                {{1, 17, 4, 5}, {17, 1, 3, 3}, {2, 1}, {2, 1}, {{f32, padded}, {f32, padded}}}, {});
  add_depthwise(table, {{1, 256, 35, 64}, {256, 1, 3, 3}, {2, 1}, {2, 1}}, {true});
  add_depthwise(table, {{1, 1024, 1, 375}, {1024, 1, 1, 9}, {1, 4}}, {true, silu});
}

void add_cases(Table& table, Of<calls::Im2col>) {
  for (const ConvCase& conv : unpacked_cases()) {
    table.add("im2col", describe(conv), conv.cells() * 10,
              [=](Trial& trial) { check_im2col(trial, conv); });
  }
}

void add_cases(Table& table, Of<calls::Conv>) {
  std::vector<ConvCase> cases = unpacked_cases();
  for (const ConvCase& conv : grouped_cases()) cases.push_back(conv);
  for (const ConvCase& conv : cases) {
    table.add(conv.is_2d() ? "conv2d" : "conv1d", describe(conv), conv.cells() * conv.weights[0],
              [=](Trial& trial) { check_conv(trial, conv); });
  }
}

void add_cases(Table& table, Of<calls::PackedConv>) {
  for (const ConvCase& conv : in_one_dimension()) add_packed(table, conv);
  for (const EpilogueCase& epilogue : epilogue_cases()) {
    add_packed(table, {{2, 23, 13}, {19, 23, 3}, {2, 1}, {}, {{f32, transposed}}}, epilogue);
    add_packed(table, {{2, 6, 11}, {9, 6, 3}, {1, 1}, {}, {{f16, strided}, {f16, padded}}, {f16}},
               epilogue);
    add_packed(table, {{2, 8, 37}, {16, 8, 3}, {2, 1}, {}, {{f16, transposed}, {f16}}}, epilogue);
  }
  const ConvCase second = {{2, 384, 300}, {384, 384, 3}, {2, 1}, {}, {{f32, transposed}}};
  add_packed(table, second, {true, ops::Activation::gelu, EpilogueCase::Residual::separate});
}

}  // namespace melisma::check
