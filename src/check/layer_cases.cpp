// norm_linear and feed_forward, which must give to the bit what their parts give. Those have cases
// of their own.
#include "check/cases.h"
#include "check/epilogue.h"

namespace melisma::check {
namespace {

struct LayerCase {
  Precision precision;
  int64_t rows;
  int64_t width;
  int64_t outputs;  ///< Of the first product.
  ops::Activation activation = ops::Activation::gelu;
  bool has_biases = true;
  Formats formats = {};
  DType between = f32;

  std::string name() const {
    return fmt::format("{} [{}, {}] by {} outputs, {}, {} between{}", name_of(precision), rows,
                       width, outputs, to_string(formats), name_of(between),
                       to_string(EpilogueCase{has_biases, activation}));
  }
  int64_t work() const { return (rows + 4) * width * outputs; }
};

struct LayerOperands {
  LayerOperands(Trial& trial, const LayerCase& layer)
      : x(trial.input(trial.random.uniform({layer.rows, layer.width}, -1, 3), layer.formats.x)),
        norm{draw(trial, {layer.width}), draw(trial, {layer.width}), 0.25F},
        up(draw(trial, {layer.outputs, layer.width})),
        up_bias(layer.has_biases ? draw(trial, {layer.outputs}) : Tensor()),
        normalised(room(trial, x.shape, layer.between)) {}

  static Tensor draw(Trial& trial, const Shape& shape) {
    return trial.input(trial.random.bell(shape, 0.5)).tensor;
  }

  static Tensor room(Trial& trial, const Shape& shape, DType dtype) {
    const Operand& operand = trial.output(shape, {dtype});
    trial.expect_anything(operand);
    return operand.tensor;
  }

  const Operand& x;
  ops::Norm norm;
  Tensor up;
  Tensor up_bias;
  Tensor normalised;
};

/// Runs the parts first, since the whole may overwrite x, and spoils what they leave in between.
void compare_with_parts(Trial& trial, const Operand& out, const Format& format,
                        const std::vector<Tensor>& between,
                        const std::function<void(const Tensor&)>& parts,
                        const std::function<void()>& whole) {
  const Operand& apart = trial.output(out.shape, format);
  trial.expect(apart, Expected(out.shape.count(), {0, 6e4}));  // Finite.
  trial.expect_anything(out);
  const auto issue = [&] {
    parts(apart.tensor);
    for (const Tensor& tensor : between) ops::fill(NAN, tensor);
    whole();
  };
  trial.run(issue, [&] { out.compare(exactly(apart.result.values)); });
}

void check_norm_linear(Trial& trial, const LayerCase& layer) {
  const LayerOperands in(trial, layer);
  const Operand& out = trial.output({layer.rows, layer.outputs}, layer.formats.out);
  const ops::Epilogue epilogue{in.up_bias, layer.activation};
  compare_with_parts(
      trial, out, layer.formats.out, {in.normalised},
      [&](const Tensor& apart) {
        ops::layer_norm(in.x.tensor, in.norm.gain, in.norm.bias, in.normalised, in.norm.epsilon);
        ops::linear(in.normalised, ops::pack(in.up, layer.precision), apart, epilogue);
      },
      [&] {
        ops::norm_linear(in.x.tensor, in.norm, in.normalised, ops::pack(in.up, layer.precision),
                         out.tensor, epilogue);
      });
}

void check_feed_forward(Trial& trial, const LayerCase& layer) {
  const LayerOperands in(trial, layer);
  const Tensor down = LayerOperands::draw(trial, {layer.width, layer.outputs});
  const Tensor down_bias = layer.has_biases ? LayerOperands::draw(trial, {layer.width}) : Tensor();
  const Tensor middle = LayerOperands::room(trial, {layer.rows, layer.outputs}, layer.between);
  const Operand& out = layer.formats.output_for(trial, in.x);
  compare_with_parts(
      trial, out, layer.formats.in_place ? layer.formats.x : layer.formats.out,
      {in.normalised, middle},
      [&](const Tensor& apart) {
        ops::layer_norm(in.x.tensor, in.norm.gain, in.norm.bias, in.normalised, in.norm.epsilon);
        ops::linear(in.normalised, ops::pack(in.up, layer.precision), middle,
                    {in.up_bias, layer.activation});
        ops::linear(middle, ops::pack(down, layer.precision), apart,
                    {.bias = down_bias, .residual = in.x.tensor});
      },
      [&] {
        ops::feed_forward(in.x.tensor,
                          {in.norm, ops::pack(in.up, layer.precision), in.up_bias, layer.activation,
                           ops::pack(down, layer.precision), down_bias},
                          in.normalised, middle, out.tensor);
      });
}

/// A CPU fuses a feed-forward layer only with some dozens of rows for each thread.
std::vector<LayerCase> layer_cases() {
  using enum ops::Activation;
  std::vector<LayerCase> cases;
  for (const Precision precision : kPrecisions) {
    for (const int64_t rows : {0, 1, 7, 33, 301}) cases.push_back({precision, rows, 70, 135});
    cases.push_back({precision, 3, 40, 70});
    cases.push_back({precision, 130, 9, 13, silu});
    cases.push_back({precision, 290, 128, 64, silu, false, {.in_place = true}});
    cases.push_back({precision, 289, 33, 200, relu, true, {{f16, padded}, {f16}}});
    cases.push_back({precision, 200, 64, 96, gelu, true, {{f16}, {f16}}, f16});
    cases.push_back({precision, 12, 64, 256, none, true, {{bf16}, {bf16, padded}}});
    cases.push_back({precision, 1030, 384, 1536, gelu, true, {.in_place = true}});
  }
  return cases;
}

}  // namespace

void add_cases(Table& table, Of<calls::NormLinear>) {
  for (LayerCase layer : layer_cases()) {
    layer.formats.in_place = false;
    table.add("norm_linear", layer.name(), layer.work(),
              [=](Trial& trial) { check_norm_linear(trial, layer); });
  }
}

void add_cases(Table& table, Of<calls::FeedForward>) {
  for (const LayerCase& layer : layer_cases()) {
    table.add("feed_forward", layer.name(), 2 * layer.work(),
              [=](Trial& trial) { check_feed_forward(trial, layer); });
  }
}

}  // namespace melisma::check
