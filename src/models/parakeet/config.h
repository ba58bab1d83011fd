// The dimensions of a Parakeet TDT model, as the transformers library saves them.
#pragma once

#include <filesystem>

#include "melisma/decoding_ops.h"
#include "weights/model_file.h"

namespace melisma::parakeet {

/// Either may describe the features; the first is the newer.
inline constexpr const char* kProcessorFile = "processor_config.json";
inline constexpr const char* kPreprocessorFile = "preprocessor_config.json";

/// The encoder halves time and frequency three times, so a position is 80 ms.
inline constexpr int64_t kHalvings = 3;
inline constexpr int64_t kFramesPerPosition = 1 << kHalvings;

struct FeatureConfig {
  int window_length = 400;  ///< Samples.
  int nfft = 512;
  float preemphasis = 0.97F;
};

struct Config {
  int mels = 0;
  int64_t channels = 0;  ///< Of the convolutions that halve.
  int64_t width = 0;
  int64_t heads = 0;
  int64_t hidden = 0;  ///< Inside a feed-forward block.
  int64_t layers = 0;
  int64_t taps = 0;             ///< Of a block's convolution.
  bool attention_bias = false;  ///< The feed-forward blocks then have biases too.
  bool convolution_bias = false;
  bool scales_input = false;  ///< By the root of the width.

  int64_t decoder_width = 0;
  int64_t decoder_layers = 0;
  int64_t tokens = 0;  ///< The blank, which is the last, included.
  ops::TransducerRules rules = {};
  FeatureConfig features = {};
};

/// Whether a folder's config.json names any model of the Parakeet family.
bool is_parakeet(const std::filesystem::path& path);

/// All but the features. Throws Error (model) for one that cannot be run.
Config read_config(const ModelFile& file);
FeatureConfig read_feature_config(const std::filesystem::path& folder);

}  // namespace melisma::parakeet
