#include "models/whisper/stock_models.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <optional>

#include "core/half.h"
#include "models/whisper/tokenizer.h"
#include "weights/model_folder.h"
#include "weights/pytorch.h"

namespace melisma::whisper {
namespace {

struct StockModel {
  int vocabulary;
  int width;
  int encoder_layers;
  int decoder_layers;
  std::vector<AlignmentHead> heads;
};

std::vector<StockModel> stock_models() {
  // clang-format off
  return {
      // tiny
      {51865, 384, 4, 4, {{2, 2}, {3, 0}, {3, 2}, {3, 3}, {3, 4}, {3, 5}}},
      // tiny.en
      {51864, 384, 4, 4, {{1, 0}, {2, 0}, {2, 5}, {3, 0}, {3, 1}, {3, 2}, {3, 3}, {3, 4}}},
      // base
      {51865, 512, 6, 6, {{3, 1}, {4, 2}, {4, 3}, {4, 7}, {5, 1}, {5, 2}, {5, 4}, {5, 6}}},
      // base.en
      {51864, 512, 6, 6, {{3, 3}, {4, 7}, {5, 1}, {5, 5}, {5, 7}}},
      // small
      {51865, 768, 12, 12, {{5, 3}, {5, 9}, {8, 0}, {8, 4}, {8, 7}, {8, 8}, {9, 0}, {9, 7}, {9, 9},
        {10, 5}}},
      // small.en
      {51864, 768, 12, 12, {{6, 6}, {7, 0}, {7, 3}, {7, 8}, {8, 2}, {8, 5}, {8, 7}, {9, 0}, {9, 4},
        {9, 8}, {9, 10}, {10, 0}, {10, 1}, {10, 2}, {10, 3}, {10, 6}, {10, 11}, {11, 2}, {11, 4}}},
      // medium
      {51865, 1024, 24, 24, {{13, 15}, {15, 4}, {15, 15}, {16, 1}, {20, 0}, {23, 4}}},
      // medium.en
      {51864, 1024, 24, 24, {{11, 4}, {14, 1}, {14, 12}, {14, 14}, {15, 4}, {16, 0}, {16, 4},
        {16, 9}, {17, 12}, {17, 14}, {18, 7}, {18, 10}, {18, 15}, {20, 0}, {20, 3}, {20, 9},
        {20, 14}, {21, 12}}},
      // large-v2
      {51865, 1280, 32, 32, {{10, 12}, {13, 17}, {16, 11}, {16, 12}, {16, 13}, {17, 15}, {17, 16},
        {18, 4}, {18, 11}, {18, 19}, {19, 11}, {21, 2}, {21, 3}, {22, 3}, {22, 9}, {22, 12},
        {23, 5}, {23, 7}, {23, 13}, {25, 5}, {26, 1}, {26, 12}, {27, 15}}},
      // large-v3
      {51866, 1280, 32, 32, {{7, 0}, {10, 17}, {12, 18}, {13, 12}, {16, 1}, {17, 14}, {19, 11},
        {21, 4}, {24, 1}, {25, 6}}},
      // turbo
      {51866, 1280, 32, 4, {{2, 4}, {2, 11}, {3, 3}, {3, 6}, {3, 11}, {3, 14}}},
  };
  // clang-format on
}

/// Any full fine-tune moves the vectors, which every file type keeps exactly. A merged low-rank
/// adapter moves only matrices, so it goes unnoticed in a quantised file.
struct ScoredModel {
  uint32_t vectors;  ///< Checksums.
  uint32_t matrices;
  Shortcuts harmless;
};

constexpr std::array kVectors = {"encoder.ln_post.bias", "decoder.ln.bias"};
constexpr std::array kMatrices = {
    "encoder.blocks.3.attn.value.weight", "decoder.blocks.3.attn.query.weight",
    "decoder.blocks.3.cross_attn.value.weight", "decoder.blocks.3.mlp.0.weight"};
/// docs/performance.md has the scores.
constexpr auto kScoredModels = std::to_array<ScoredModel>({
    {0x40D3D4ED, 0x8A752ABE, {true, true}},   // tiny
    {0x24433D02, 0xE9F588EA, {true, true}},   // base
    {0xC989DAC2, 0xF7487C05, {true, true}},   // small
    {0x045869E1, 0x8A25B466, {true, false}},  // tiny.en
    {0x9BA6BA73, 0xA757A213, {true, true}},   // base.en
    {0xC5D22130, 0xC596E94B, {true, false}},  // small.en
    {0x2661B622, 0x07212C58, {true, false}},  // turbo
});

/// The CRC-32 of the first values of each tensor as f16, the type they were published in. None if
/// a tensor is quantised, and 0 if one is missing or too short.
std::optional<uint32_t> checksum(const StoredModel& model, std::span<const char* const> names) {
  constexpr int64_t kValues = 384;
  uLong crc = 0;
  for (const char* name : names) {
    const auto found = model.tensors.find(model.stored_name(name));
    if (found == model.tensors.end() || found->second.shape().count() < kValues) return 0;
    if (found->second.is_quantized()) return {};
    std::array<float, kValues> values{};
    std::array<Half, kValues> halves{};
    found->second.read(values);
    std::ranges::transform(values, halves.begin(), from_float<Half>);
    crc = crc32(crc, reinterpret_cast<const Bytef*>(halves.data()), sizeof(halves));
  }
  return crc;
}

}  // namespace

std::vector<ShortName> stock_names() {
  return {
      {"tiny", "openai/whisper-tiny"},
      {"tiny.en", "openai/whisper-tiny.en"},
      {"base", "openai/whisper-base"},
      {"base.en", "openai/whisper-base.en"},
      {"small", "openai/whisper-small"},
      {"small.en", "openai/whisper-small.en"},
      {"medium", "openai/whisper-medium"},
      {"medium.en", "openai/whisper-medium.en"},
      {"large-v1", "openai/whisper-large"},
      {"large-v2", "openai/whisper-large-v2"},
      {"large-v3", "openai/whisper-large-v3"},
      {"large", "openai/whisper-large-v3"},
      {"large-v3-turbo", "openai/whisper-large-v3-turbo"},
      {"turbo", "openai/whisper-large-v3-turbo"},
      {"distil-small.en", "distil-whisper/distil-small.en"},
      {"distil-medium.en", "distil-whisper/distil-medium.en"},
      {"distil-large-v2", "distil-whisper/distil-large-v2"},
      {"distil-large-v3", "distil-whisper/distil-large-v3"},
      {"distil-large-v3.5", "distil-whisper/distil-large-v3.5"},
  };
}

std::string original_of_conversion(std::string_view repository) {
  // Those who publish unchanged models in CTranslate2's format. Anyone else's may be a fine-tune.
  for (const std::string_view owner : {"Systran/", "guillaumekln/", "rhasspy/", "mobiuslabsgmbh/",
                                       "deepdml/", "distil-whisper/"}) {
    if (!repository.starts_with(owner)) continue;
    std::string name(repository.substr(owner.size()));
    for (const std::string_view mark : {"faster-", "whisper-", "-int8", "-ct2"}) {
      if (const size_t at = name.find(mark); at != std::string::npos) name.erase(at, mark.size());
    }
    return name;
  }
  return {};
}

/// There are two sets of text tokens, so any model of the same kind will do.
std::vector<std::string> stock_vocabulary_lenders(const std::filesystem::path& path) {
  ModelShape shape;
  if (is_directory(path)) {
    shape = read_config(ModelFile(path / kConfigFile));
  } else if (const ModelFile file(path); is_pytorch(file)) {
    shape = read_single_file(file).shape;
  } else {
    return {};
  }
  const char* kind = SpecialTokens(shape.vocabulary).multilingual ? "" : ".en";
  std::vector<std::string> lenders;
  for (const char* size : {"tiny", "base", "small", "medium", "large-v3", "large-v3-turbo"}) {
    lenders.push_back(fmt::format("openai/whisper-{}{}", size, kind));
  }
  return lenders;
}

std::vector<AlignmentHead> stock_alignment_heads(const ModelShape& shape) {
  for (const StockModel& stock : stock_models()) {
    if (stock.vocabulary == shape.vocabulary && stock.width == shape.width &&
        stock.encoder_layers == shape.encoder_layers &&
        stock.decoder_layers == shape.decoder_layers) {
      return stock.heads;
    }
  }
  return {};
}

Shortcuts stock_shortcuts(const StoredModel& model) {
  if (stock_alignment_heads(model.shape).empty()) return {};  // Layers were dropped or added.
  const std::optional<uint32_t> vectors = checksum(model, kVectors);
  const std::optional<uint32_t> matrices = checksum(model, kMatrices);
  for (const ScoredModel& scored : kScoredModels) {
    if (vectors == scored.vectors && (!matrices || matrices == scored.matrices))
      return scored.harmless;
  }
  return {};
}

}  // namespace melisma::whisper
