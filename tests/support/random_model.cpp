#include "support/random_model.h"

#include <fmt/format.h>

#include <cstdlib>

#include "models/whisper/tokenizer.h"
#include "support/model_files.h"

namespace melisma::test {
namespace {

using namespace whisper;

/// Number `index` of a stream: MurmurHash3's finaliser over a Weyl sequence.
uint32_t random_bits(uint32_t stream, uint32_t index) {
  uint32_t x = stream + index * 0x9E3779B9U;
  x = (x ^ (x >> 16U)) * 0x85EBCA6BU;
  x = (x ^ (x >> 13U)) * 0xC2B2AE35U;
  return x ^ (x >> 16U);
}

/// Other gains lie around 1. This one has either sign, or else each token would predict itself.
constexpr std::string_view kOutputGain = "decoder.layer_norm.weight";

/// How far a tensor's values spread. Attention is sharp, so that tokens depend on the audio, and
/// positions weigh much, so that they vary.
float scale_of(const std::string& name) {
  const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
  if (name.ends_with("bias")) return 1.0F / 16;
  if (name == kOutputGain || name == "decoder.embed_positions.weight") return 2;
  if (has("embed_") || has("layer_norm")) return 1.0F / 2;
  return has("q_proj") || has("k_proj") || has("encoder_attn.out_proj") ? 1.0F / 4 : 1.0F / 8;
}

using Shapes = std::vector<std::pair<std::string, Shape>>;

void add_affine(Shapes& shapes, const std::string& name, const Shape& weight) {
  shapes.emplace_back(name + ".weight", weight);
  if (!name.ends_with("k_proj")) shapes.emplace_back(name + ".bias", Shape{weight[0]});
}

void add_stack(Shapes& shapes, const std::string& stack, int layers, int width, int hidden) {
  for (int layer = 0; layer < layers; ++layer) {
    const std::string prefix = fmt::format("{}.layers.{}.", stack, layer);
    for (const std::string attention : {"self_attn", "encoder_attn"}) {
      if (stack == "encoder" && attention == "encoder_attn") continue;
      for (const char* part : {".q_proj", ".k_proj", ".v_proj", ".out_proj"}) {
        add_affine(shapes, prefix + attention + part, {width, width});
      }
      add_affine(shapes, prefix + attention + "_layer_norm", {width});
    }
    add_affine(shapes, prefix + "fc1", {hidden, width});
    add_affine(shapes, prefix + "fc2", {width, hidden});
    add_affine(shapes, prefix + "final_layer_norm", {width});
  }
  add_affine(shapes, stack + ".layer_norm", {width});
}

Shapes tensor_shapes(const ModelShape& model) {
  Shapes shapes = {{"encoder.embed_positions.weight", {model.audio_positions, model.width}},
                   {"decoder.embed_positions.weight", {model.text_positions, model.width}},
                   {"decoder.embed_tokens.weight", {model.vocabulary, model.width}}};
  add_affine(shapes, "encoder.conv1", {model.width, model.mels, 3});
  add_affine(shapes, "encoder.conv2", {model.width, model.width, 3});
  add_stack(shapes, "encoder", model.encoder_layers, model.width, model.encoder_hidden);
  add_stack(shapes, "decoder", model.decoder_layers, model.width, model.decoder_hidden);
  return shapes;
}

}  // namespace

ModelShape small_shape(int mels, int vocabulary, int encoder_layers, int decoder_layers) {
  return {.mels = mels,
          .width = 128,
          .encoder_layers = encoder_layers,
          .decoder_layers = decoder_layers,
          .encoder_hidden = 512,
          .decoder_hidden = 512,
          .audio_positions = 1500,
          .text_positions = 448,
          .vocabulary = vocabulary};
}

std::vector<float> spread_values(const std::string& name, int64_t count, float centre, float spread,
                                 uint32_t seed) {
  uint32_t stream = seed;
  for (const uint8_t letter : name) stream = random_bits(stream, letter);
  // Odd multiples of the step, 7 bits wide; with a gain's 1 they still fit bf16's 8 bits.
  const float step = spread / 64;
  std::vector<float> values(count);
  for (uint32_t i = 0; i < values.size(); ++i) {
    const auto level = static_cast<int>(random_bits(stream, i) >> 26U);
    values[i] = centre + step * static_cast<float>(2 * level - 63);
  }
  return values;
}

std::vector<float> random_weights(const std::string& name, const Shape& shape, uint32_t seed) {
  const float centre = name.ends_with("layer_norm.weight") && name != kOutputGain ? 1 : 0;
  return spread_values(name, shape.count(), centre, scale_of(name), seed);
}

std::vector<std::string> synthetic_tokens(int vocabulary) {
  std::vector<std::string> tokens(SpecialTokens(vocabulary).end);
  for (size_t id = 0; id < tokens.size(); ++id) {
    tokens[id] = id < 256 ? static_cast<char>(id) : ' ';
    if (id < 256) continue;
    for (size_t rest = id; rest > 0; rest /= 26) tokens[id] += static_cast<char>('a' + rest % 26);
  }
  return tokens;
}

std::vector<float> synthetic_waveform(int64_t samples, uint32_t seed) {
  constexpr uint32_t kNoteSamples = 3200;
  std::vector<float> waveform(samples);
  for (uint32_t i = 0; i < waveform.size(); ++i) {
    const uint32_t note = random_bits(2 * seed, i / kNoteSamples + 1);
    const uint32_t phase = i * (400 + note % 8000) % 65536;
    const int triangle = std::abs(static_cast<int>(phase) - 32768) - 16384;
    const auto noise = static_cast<int>(random_bits(2 * seed + 1, i) >> 26U) - 32;
    waveform[i] = static_cast<float>((triangle >> (note >> 30U)) + noise) / 32768;
  }
  return waveform;
}

void write_random_model(const std::filesystem::path& folder, const RandomModel& model) {
  std::filesystem::create_directories(folder);
  write_file(folder / "config.json", config_json(model.shape));
  write_file(folder / "vocab.json", vocab_json(synthetic_tokens(model.shape.vocabulary)));

  const Shapes shapes = tensor_shapes(model.shape);
  std::string weight_map;
  for (int shard = 0; shard < model.shards; ++shard) {
    const std::string file = model.shards == 1 ? "model.safetensors"
                                               : fmt::format("model-{:05}-of-{:05}.safetensors",
                                                             shard + 1, model.shards);
    std::vector<NamedTensor> tensors;
    for (size_t i = shard; i < shapes.size(); i += model.shards) {
      const auto& [name, shape] = shapes[i];
      std::vector<float> values = random_weights(name, shape, model.seed);
      if (name == "encoder.embed_positions.weight" && !model.has_audio_positions)
        values.assign(values.size(), 0);
      tensors.push_back({"model." + name, shape, model.dtype, encode_floats(values, model.dtype)});
      weight_map += fmt::format(R"({}"model.{}":"{}")", weight_map.empty() ? "" : ",", name, file);
    }
    write_file(folder / file, safetensors_file(tensors));
  }
  if (model.shards > 1) {
    write_file(folder / "model.safetensors.index.json", R"({"weight_map":{)" + weight_map + "}}");
  }
}

}  // namespace melisma::test
