#include "model/network.h"

#include <fmt/format.h>

#include "core/backend.h"
#include "melisma/model.h"
#include "model/languages.h"

namespace melisma {
namespace {

/// Each alignment head costs memory for every token of every hypothesis.
constexpr int kMaxAlignmentHeads = 32;

/// Where a model names none, the heads of the decoder's upper half. An even sample if too many.
std::vector<AlignmentHead> choose_alignment_heads(const Checkpoint& checkpoint) {
  std::vector<AlignmentHead> all = checkpoint.alignment_heads();
  const ModelShape& shape = checkpoint.shape();
  if (all.empty()) {
    for (int layer = shape.decoder_layers / 2; layer < shape.decoder_layers; ++layer) {
      for (int head = 0; head < shape.width / ops::kHeadSize; ++head) all.push_back({layer, head});
    }
  }
  std::vector<AlignmentHead> chosen(std::min<size_t>(all.size(), kMaxAlignmentHeads));
  for (size_t i = 0; i < chosen.size(); ++i) chosen[i] = all[i * all.size() / chosen.size()];
  return chosen;
}

/// Reads layers by their names in openai/whisper.
class Loader {
 public:
  Loader(const Checkpoint& checkpoint, const Network& network)
      : checkpoint_(checkpoint), network_(network), width_(network.shape.width) {}

  Tensor stored(const std::string& name, const Shape& shape) const {
    return checkpoint_.tensor(name, shape, network_.device);
  }

  /// An f32 copy, which does not keep the file open.
  Tensor copied(const std::string& name, const Shape& shape) const {
    Tensor tensor = Tensor::empty(network_.device, shape);
    ops::copy(stored(name, shape), tensor);
    return tensor;
  }

  Norm norm(const std::string& name) const {
    return {copied(name + ".weight", {width_}), copied(name + ".bias", {width_})};
  }

  Projection projection(const std::string& name, const Shape& shape,
                        ops::Precision precision) const {
    return {ops::pack(stored(name + ".weight", shape), precision),
            copied(name + ".bias", {shape[0]})};
  }

  Projection projection(const std::string& name, const Shape& shape) const {
    return projection(name, shape, network_.precision);
  }

  SelfAttention self_attention(const std::string& block) {
    return {norm(block + ".attn_ln"), joined(block + ".attn", {"query", "key", "value"}),
            projection(block + ".attn.out", {width_, width_})};
  }

  CrossAttention cross_attention(const std::string& block) {
    return {norm(block + ".cross_attn_ln"),
            projection(block + ".cross_attn.query", {width_, width_}),
            joined(block + ".cross_attn", {"key", "value"}),
            projection(block + ".cross_attn.out", {width_, width_})};
  }

  Mlp mlp(const std::string& block, int64_t hidden) const {
    return {norm(block + ".mlp_ln"), projection(block + ".mlp.0", {hidden, width_}),
            projection(block + ".mlp.2", {width_, hidden})};
  }

 private:
  /// Several projections of one input as a single one. Keys have no bias.
  Projection joined(const std::string& name, std::initializer_list<std::string> parts) {
    const int64_t outputs = std::ssize(parts) * width_;
    const Tensor bias = Tensor::empty(network_.device, {outputs});
    ops::fill(0, bias);
    int64_t first = 0;
    for (const std::string& part : parts) {
      ops::copy(stored(fmt::format("{}.{}.weight", name, part), {width_, width_}),
                staging_.slice(0, first, first + width_));
      if (part != "key") {
        ops::copy(stored(fmt::format("{}.{}.bias", name, part), {width_}),
                  bias.slice(0, first, first + width_));
      }
      first += width_;
    }
    return {ops::pack(staging_.slice(0, 0, outputs), network_.precision), bias};
  }

  const Checkpoint& checkpoint_;
  const Network& network_;
  int64_t width_;
  Tensor staging_ = Tensor::empty(network_.device, {3 * width_, width_});
};

}  // namespace

Network::Network(const Checkpoint& checkpoint, std::string source, const Device& device,
                 ops::Precision precision)
    : source(std::move(source)),
      shape(checkpoint.shape()),
      device(device),
      precision(precision),
      // A CPU computes in f32 anyway, and its caches hold the activations.
      activation_type(precision == ops::Precision::f32 || device.backend().traits().is_host
                          ? DType::f32
                          : DType::f16),
      tokenizer(checkpoint.text_tokens(), shape.vocabulary),
      alignment_heads(choose_alignment_heads(checkpoint)),
      folds_well(checkpoint.is_stock()),
      speciality(checkpoint.speciality()) {
  Loader load(checkpoint, *this);
  const int64_t width = shape.width;

  // The largest tensor goes first, while little else is resident beside its stored form.
  token_embedding = ops::pack(
      load.stored("decoder.token_embedding.weight", {shape.vocabulary, width}), precision);

  // The first layer is 1% of the work, and any error in it passes through all the others.
  first_convolution =
      load.projection("encoder.conv1", {width, shape.mels, 3},
                      precision == ops::Precision::int8 ? ops::Precision::f16 : precision);
  second_convolution = load.projection("encoder.conv2", {width, width, 3});
  audio_positions = load.copied("encoder.positional_embedding", {shape.audio_positions, width});
  for (int layer = 0; layer < shape.encoder_layers; ++layer) {
    const std::string block = fmt::format("encoder.blocks.{}", layer);
    encoder_blocks.push_back({load.self_attention(block), load.mlp(block, shape.encoder_hidden)});
  }
  encoder_norm = load.norm("encoder.ln_post");

  text_positions = load.copied("decoder.positional_embedding", {shape.text_positions, width});
  for (int layer = 0; layer < shape.decoder_layers; ++layer) {
    const std::string block = fmt::format("decoder.blocks.{}", layer);
    decoder_blocks.push_back({load.self_attention(block), load.cross_attention(block),
                              load.mlp(block, shape.decoder_hidden)});
  }
  decoder_norm = load.norm("decoder.ln");
}

Model Model::load(const std::filesystem::path& path, const Device& device,
                  std::optional<ops::Precision> precision) {
  return Model(std::make_shared<const Network>(
      *Checkpoint::open(path), path.string(), device,
      precision.value_or(device.backend().traits().fastest_precision)));
}

const Device& Model::device() const { return network_->device; }
ops::Precision Model::precision() const { return network_->precision; }
bool Model::is_multilingual() const { return network_->tokenizer.special().multilingual; }

std::optional<std::string> Model::default_language() const {
  const std::optional<int> language = network_->speciality.language;
  if (!language) return {};
  return std::string(kLanguages.at(*language).code);
}

}  // namespace melisma
