// Small Whisper models with random weights, for tests that need no download.
// tests/fixtures/make_random_models.py makes the same weights, vocabulary and waveform in Python.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "models/whisper/checkpoint.h"

namespace melisma::test {

using namespace whisper;

/// A width of 128, which is two heads.
ModelShape small_shape(int mels = 80, int vocabulary = 51865, int encoder_layers = 2,
                       int decoder_layers = 2);

struct RandomModel {
  ModelShape shape = small_shape();
  DType dtype = DType::f16;  ///< Every weight is exact in f32, f16 and bf16.
  int shards = 1;
  uint32_t seed = 0;
  bool has_audio_positions = true;  ///< Without them, the rows of a steady sound are alike.
};

/// Writes config.json, vocab.json and the weights into a folder, which it creates.
void write_random_model(const std::filesystem::path& folder, const RandomModel& model = {});

/// Values that lie evenly within `spread` of `centre`, and depend on the name.
std::vector<float> spread_values(const std::string& name, int64_t count, float centre, float spread,
                                 uint32_t seed);

/// The values of a tensor, by its name in the files less `model.`.
std::vector<float> random_weights(const std::string& name, const Shape& shape, uint32_t seed);

/// The text tokens of such a model: the 256 bytes, and then words such as ` abcd`.
std::vector<std::string> synthetic_tokens(int vocabulary);

/// Notes of changing pitch and loudness over a little noise, at 16 kHz. It is not speech.
std::vector<float> synthetic_waveform(int64_t samples, uint32_t seed = 0);

}  // namespace melisma::test
