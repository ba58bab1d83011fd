#include "models/whisper/network.h"

#include <fmt/format.h>

namespace melisma::whisper {
namespace {

/// Each alignment head costs memory for every token of every hypothesis.
constexpr int kMaxAlignmentHeads = 32;

/// Where a model names none, the heads of the decoder's upper half. An even sample if too many.
std::vector<AlignmentHead> choose_alignment_heads(const Checkpoint& checkpoint) {
  std::vector<AlignmentHead> all = checkpoint.alignment_heads();
  const ModelShape& shape = checkpoint.shape();
  if (all.empty()) {
    for (int layer = shape.decoder_layers / 2; layer < shape.decoder_layers; ++layer) {
      for (int head = 0; head < shape.width / kHeadSize; ++head) all.push_back({layer, head});
    }
  }
  std::vector<AlignmentHead> chosen(std::min<size_t>(all.size(), kMaxAlignmentHeads));
  for (size_t i = 0; i < chosen.size(); ++i) chosen[i] = all[i * all.size() / chosen.size()];
  return chosen;
}

// These read layers by their names in openai/whisper, whose keys have no bias.

nn::SelfAttention self_attention(nn::Loader& load, const std::string& block, int64_t width) {
  const std::string name = block + ".attn";
  const std::vector<nn::Loader::Part> parts = {
      {name + ".query"}, {name + ".key", false}, {name + ".value"}};
  return {load.norm(name + "_ln", width), load.joined(parts, width),
          load.linear(name + ".out", {width, width})};
}

nn::CrossAttention cross_attention(nn::Loader& load, const std::string& block, int64_t width) {
  const std::string name = block + ".cross_attn";
  const std::vector<nn::Loader::Part> parts = {{name + ".key", false}, {name + ".value"}};
  return {load.norm(name + "_ln", width), load.linear(name + ".query", {width, width}),
          load.joined(parts, width), load.linear(name + ".out", {width, width})};
}

nn::FeedForward mlp(const nn::Loader& load, const std::string& block, int64_t width,
                    int64_t hidden) {
  return {load.norm(block + ".mlp_ln", width), load.linear(block + ".mlp.0", {hidden, width}),
          load.linear(block + ".mlp.2", {width, hidden}), ops::Activation::gelu};
}

}  // namespace

Network::Network(const Checkpoint& checkpoint, std::string source, const Device& device,
                 ops::Precision precision, nn::PackedCache* cache)
    : Network(checkpoint, std::move(source), device, precision, cache, std::async([&] {
                return Tokenizer(checkpoint.text_tokens(), checkpoint.shape().vocabulary);
              })) {}

Network::Network(const Checkpoint& checkpoint, std::string source, const Device& device,
                 ops::Precision precision, nn::PackedCache* cache, std::future<Tokenizer> tokenizer)
    : Layers(checkpoint, device, precision, cache),
      source(std::move(source)),
      shape(checkpoint.shape()),
      device(device),
      precision(precision),
      activation_type(nn::activation_type(device, precision)),
      tokenizer(tokenizer.get()),
      alignment_heads(choose_alignment_heads(checkpoint)) {}

Layers::Layers(const Checkpoint& checkpoint, const Device& device, ops::Precision precision,
               nn::PackedCache* cache) {
  const ModelShape& shape = checkpoint.shape();
  const auto stored = [&](const std::string& name, const Shape& extents) {
    return checkpoint.tensor(name, extents, device);
  };
  nn::Loader load(stored, device, precision, cache);
  const int64_t width = shape.width;

  // The largest tensor goes first, while little else is resident beside its stored form.
  token_embedding = load.packed("decoder.token_embedding.weight", {shape.vocabulary, width});

  first_convolution = load.first_convolution("encoder.conv1", {width, shape.mels, 3}, 1);
  second_convolution = load.convolution("encoder.conv2", {width, width, 3}, 2);
  audio_positions = load.copied("encoder.positional_embedding", {shape.audio_positions, width});
  for (int layer = 0; layer < shape.encoder_layers; ++layer) {
    const std::string block = fmt::format("encoder.blocks.{}", layer);
    encoder_blocks.push_back(
        {self_attention(load, block, width), mlp(load, block, width, shape.encoder_hidden)});
  }
  encoder_norm = load.norm("encoder.ln_post", width);

  text_positions = load.copied("decoder.positional_embedding", {shape.text_positions, width});
  for (int layer = 0; layer < shape.decoder_layers; ++layer) {
    const std::string block = fmt::format("decoder.blocks.{}", layer);
    decoder_blocks.push_back({self_attention(load, block, width),
                              cross_attention(load, block, width),
                              mlp(load, block, width, shape.decoder_hidden)});
  }
  decoder_norm = load.norm("decoder.ln", width);
}

}  // namespace melisma::whisper
