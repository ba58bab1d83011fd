#include "models/parakeet/network.h"

#include <fmt/format.h>

#include <cmath>

#include "nn/batch_norm.h"
#include "weights/model_folder.h"

namespace melisma::parakeet {
namespace {

Config read_folder_config(const std::filesystem::path& folder) {
  Config config = read_config(ModelFile(folder / kConfigFile));
  config.features = read_feature_config(folder);
  return config;
}

nn::Loader::Source tensors_of(const Recogniser::Source& source) {
  return [&source, tensors = read_folder_tensors(source.path)](const std::string& name,
                                                               const Shape& shape) {
    const auto found = tensors.find(name);
    if (found == tensors.end()) reject(source.path.string(), "tensor {} is missing", quote(name));
    return found->second.load(shape, source.device);
  };
}

/// [2 * kWindowPositions - 1, width]: sines and cosines by turns, of the distance from key to
/// query.
Tensor encode_distances(const Device& device, int64_t width) {
  const int64_t reach = kWindowPositions - 1;
  std::vector<float> values((2 * reach + 1) * width);
  for (int64_t i = 0; i < width; i += 2) {
    const float frequency = 1 / std::pow(1e4F, static_cast<float>(i) / static_cast<float>(width));
    for (int64_t distance = 0; distance <= reach; ++distance) {
      const float angle = static_cast<float>(distance) * frequency;
      float* behind = &values[(reach - distance) * width + i];
      float* ahead = &values[(reach + distance) * width + i];
      behind[0] = std::sin(angle);
      ahead[0] = -behind[0];
      behind[1] = ahead[1] = std::cos(angle);
    }
  }
  return Tensor::from(device, {2 * reach + 1, width}, values);
}

/// Reads layers by their names in transformers.
class LayerReader {
 public:
  LayerReader(const Network& network, nn::Loader& load)
      : network_(network),
        config_(network.config),
        load_(load),
        distances_(encode_distances(network.device, config_.width)) {}

  Halving halving(int64_t index) const {
    const auto name = [](int64_t layer) {
      return fmt::format("encoder.subsampling.layers.{}", layer);
    };
    const int64_t channels = config_.channels;
    if (index == 0) return {load_.depthwise(name(0), {channels, 3, 3})};
    return {load_.depthwise(name(3 * index - 1), {channels, 3, 3}),
            load_.linear(name(3 * index), {channels, channels})};
  }

  nn::Linear input_projection() const {
    const std::string name = "encoder.subsampling.linear";
    const int64_t bands = config_.mels / kFramesPerPosition;
    const Shape shape = {config_.width, config_.channels * bands};
    const Tensor weights = load_.staging(shape);
    const Tensor bias = load_.copied(name + ".bias", {config_.width});
    const Tensor scale = nn::scalar(
        network_.device, config_.scales_input ? std::sqrt(static_cast<float>(config_.width)) : 1);
    ops::multiply(load_.stored(name + ".weight", shape).split(1, bands).transpose(1, 2), scale,
                  weights.split(1, config_.channels));
    ops::multiply(bias, scale, bias);
    return {ops::pack(weights, network_.precision), bias};
  }

  ConformerBlock block(const std::string& name) const {
    const int64_t width = config_.width;
    const bool has_bias = config_.attention_bias;
    const std::string attention = name + ".self_attn.";
    const std::vector<nn::Loader::Part> parts = {{attention + "q_proj", has_bias},
                                                 {attention + "k_proj", has_bias},
                                                 {attention + "v_proj", has_bias}};
    ConformerBlock block = {half_step(name, 1),
                            {load_.norm(name + ".norm_self_att", width), load_.joined(parts, width),
                             load_.linear(attention + "o_proj", {width, width}, has_bias)},
                            {},
                            convolution(name),
                            half_step(name, 2),
                            load_.norm(name + ".norm_out", width)};
    const Shape heads = {config_.heads, width / config_.heads};
    const Tensor content_bias = load_.copied(attention + "bias_u", heads);
    const Tensor query_bias =
        block.attention.query_key_value.bias.slice(0, 0, width).reshape(heads);
    ops::add(query_bias, content_bias, query_bias);
    block.positions = {position_keys(attention + "relative_k_proj.weight"),
                       load_.copied(attention + "bias_v", heads)};
    ops::multiply(content_bias, nn::scalar(network_.device, -1), content_bias);
    ops::add(block.positions.query_bias, content_bias, block.positions.query_bias);
    return block;
  }

 private:
  nn::FeedForward half_step(const std::string& block, int number) const {
    const std::string name = fmt::format("{}.feed_forward{}", block, number);
    return {
        load_.norm(fmt::format("{}.norm_feed_forward{}", block, number), config_.width),
        load_.linear(name + ".linear1", {config_.hidden, config_.width}, config_.attention_bias),
        load_.linear(name + ".linear2", {config_.width, config_.hidden}, config_.attention_bias,
                     0.5F),
        ops::Activation::silu};
  }

  Tensor position_keys(const std::string& name) const {
    const Tensor keys =
        Tensor::empty(network_.device, distances_.shape(),
                      network_.precision == ops::Precision::f32 ? DType::f32 : DType::f16);
    ops::linear(distances_,
                ops::pack(load_.stored(name, {config_.width, config_.width}), network_.precision),
                keys);
    return keys.split(1, config_.width / config_.heads);
  }

  ConvolutionModule convolution(const std::string& block) const {
    const std::string name = block + ".conv.";
    const int64_t width = config_.width;
    const bool has_bias = config_.convolution_bias;
    ConvolutionModule module = {
        load_.norm(block + ".norm_conv", width),
        load_.linear(name + "pointwise_conv1", {2 * width, width}, has_bias),
        load_.depthwise(name + "depthwise_conv", {width, 1, config_.taps}, has_bias),
        load_.linear(name + "pointwise_conv2", {width, width}, has_bias)};
    module.depthwise = nn::BatchNorm(load_, name + "norm", config_.width).after(module.depthwise);
    return module;
  }

  const Network& network_;
  const Config& config_;
  nn::Loader& load_;
  Tensor distances_;
};

}  // namespace

Network::Network(const Recogniser::Source& source)
    : Network(source, read_folder_config(source.path)) {}

Network::Network(const Recogniser::Source& source, const Config& config)
    : Network{source, config, Pieces(ModelFile(source.path / kTokenizerFile), config.rules.blank),
              tensors_of(source)} {}

Network::Network(const Recogniser::Source& source, const Config& config, Pieces pieces,
                 const nn::Loader::Source& stored)
    : source(source.path.string()),
      config(config),
      pieces(std::move(pieces)),
      device(source.device),
      precision(source.precision),
      activation_type(nn::activation_type(device, precision)) {
  nn::Loader load(std::cref(stored), device, precision, source.cache);
  const LayerReader read(*this, load);

  for (int64_t index = 0; index < kHalvings; ++index) halvings.push_back(read.halving(index));
  input_projection = read.input_projection();
  for (int64_t layer = 0; layer < config.layers; ++layer)
    blocks.push_back(read.block(fmt::format("encoder.layers.{}", layer)));
  const int64_t width = config.decoder_width;
  encoder_projection = load.linear("encoder_projector", {width, config.width});

  token_embedding = load.packed("decoder.embedding.weight", {config.tokens, width});
  for (int64_t layer = 0; layer < config.decoder_layers; ++layer)
    lstm_gates.push_back(load.lstm_gates("decoder.lstm", layer, width));
  prediction_projection = load.linear("decoder.decoder_projector", {width, width});
  joint = load.linear("joint.head", {config.tokens + config.rules.durations, width});
}

}  // namespace melisma::parakeet
