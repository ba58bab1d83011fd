#include "models/parakeet/config.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "text/frames.h"
#include "weights/json_file.h"
#include "weights/model_folder.h"

namespace melisma::parakeet {
namespace {

using nlohmann::json;

/// The members of one object. An absent one has the default that transformers gives it.
class Members {
 public:
  Members(const ModelFile& file, const json& object) : file_(file), object_(object) {}

  int number(const char* key, int64_t usual, int64_t least, int64_t most) const {
    const json& given = member(object_, key);
    const int64_t value = given.is_null() ? usual : whole_number(file_, given, key);
    if (value < least || value > most) {
      reject(file_.name(), "{} is {}, where {} is supported", key, value,
             least == most ? std::to_string(most) : fmt::format("{} to {}", least, most));
    }
    return static_cast<int>(value);
  }

  void require(const char* key, int64_t value) const { number(key, value, value, value); }

  void require(const char* key, std::string_view value) const {
    const json& given = member(object_, key);
    if (!given.is_null() && given != value) reject(file_.name(), "{} must be {}", key, value);
  }

  bool is_set(const char* key) const {
    const json& given = member(object_, key);
    return given.is_null() || given.get<bool>();
  }

 private:
  const ModelFile& file_;
  const json& object_;
};

Config read_encoder(const ModelFile& file, const json& object) {
  if (!object.is_object()) reject(file.name(), "it has no encoder_config");
  const Members encoder(file, object);
  encoder.require("hidden_act", "silu");
  encoder.require("subsampler_hidden_act", "relu");
  encoder.require("subsampling_factor", kFramesPerPosition);
  encoder.require("subsampling_conv_kernel_size", 3);
  encoder.require("subsampling_conv_stride", 2);
  const Config config = {.mels = encoder.number("num_mel_bins", 80, kFramesPerPosition, 256),
                         .channels = encoder.number("subsampling_conv_channels", 256, 1, 1024),
                         .width = encoder.number("hidden_size", 1024, 1, 2048),
                         .heads = encoder.number("num_attention_heads", 8, 1, 64),
                         .hidden = encoder.number("intermediate_size", 4096, 1, 8192),
                         .layers = encoder.number("num_hidden_layers", 24, 1, 64),
                         .taps = encoder.number("conv_kernel_size", 9, 1, 63),
                         .attention_bias = encoder.is_set("attention_bias"),
                         .convolution_bias = encoder.is_set("convolution_bias"),
                         .scales_input = encoder.is_set("scale_input")};
  encoder.require("num_key_value_heads", config.heads);
  if (config.mels % kFramesPerPosition != 0 || config.taps % 2 == 0) {
    reject(file.name(), "num_mel_bins must be a multiple of {}, and conv_kernel_size odd",
           kFramesPerPosition);
  }
  if (std::ranges::none_of(ops::kHeadSizes,
                           [&](int64_t size) { return config.heads * size == config.width; })) {
    reject(file.name(), "{} heads in a width of {}; only heads of {} are supported", config.heads,
           config.width, fmt::join(ops::kHeadSizes, ", "));
  }
  return config;
}

int count_durations(const ModelFile& file, const json& durations) {
  if (durations.is_null()) return 5;
  constexpr size_t kMost = 16;
  bool counts_up = durations.is_array() && !durations.empty() && durations.size() <= kMost;
  for (size_t i = 0; counts_up && i < durations.size(); ++i) counts_up = durations[i] == i;
  if (!counts_up) reject(file.name(), "durations must count up from 0, to at most {}", kMost - 1);
  return static_cast<int>(durations.size());
}

FeatureConfig read_features(const ModelFile& file, const json& object) {
  const Members features(file, object);
  features.require("sampling_rate", kSampleRate);
  features.require("hop_length", kFrameSamples);
  FeatureConfig config;
  config.nfft = features.number("n_fft", config.nfft, 64, 4096);
  config.window_length = features.number("win_length", config.window_length, 2, config.nfft);
  if (config.nfft % 2 != 0 || config.window_length % 2 != 0)
    reject(file.name(), "n_fft and win_length must be even");
  if (const auto given = object.find("preemphasis"); given != object.end()) {
    const double factor = given->is_null() ? 0 : given->get<double>();
    if (factor < 0 || factor > 1) reject(file.name(), "preemphasis is {}, not 0 to 1", factor);
    config.preemphasis = static_cast<float>(factor);
  }
  return config;
}

}  // namespace

bool is_parakeet(const std::filesystem::path& path) {
  if (!files_in(path)(kConfigFile)) return false;
  const ModelFile file(path / kConfigFile);
  return read_json_object(file, file.bytes(), [](const json& config) {
    const json& type = member(config, "model_type");
    return type.is_string() && type.get_ref<const std::string&>().starts_with("parakeet");
  });
}

Config read_config(const ModelFile& file) {
  return read_json_object(file, file.bytes(), [&](const json& object) {
    const auto& type = object.at("model_type").get_ref<const std::string&>();
    if (type != "parakeet_tdt")
      reject(file.name(), "a {} model; of Parakeet's kinds, only TDT is supported", quote(type));
    refuse_quantised(file);
    Config config = read_encoder(file, member(object, "encoder_config"));
    const Members decoder(file, object);
    decoder.require("hidden_act", "relu");
    config.decoder_width = decoder.number("decoder_hidden_size", 640, 1, 2048);
    config.decoder_layers = decoder.number("num_decoder_layers", 2, 1, 8);
    config.tokens = decoder.number("vocab_size", 8193, 2, 65536);
    config.rules = {decoder.number("blank_token_id", 8192, config.tokens - 1, config.tokens - 1),
                    count_durations(file, member(object, "durations")),
                    decoder.number("max_symbols_per_step", 10, 1, 100)};
    return config;
  });
}

FeatureConfig read_feature_config(const std::filesystem::path& folder) {
  for (const char* name : {kProcessorFile, kPreprocessorFile}) {
    if (!files_in(folder)(name)) continue;
    const ModelFile file(folder / name);
    const auto found = read_json_object(file, file.bytes(), [&](const json& object) {
      const json& features =
          object.contains("n_fft") ? object : member(object, "feature_extractor");
      return features.is_object() ? std::optional(read_features(file, features)) : std::nullopt;
    });
    if (found) return *found;
  }
  return {};
}

}  // namespace melisma::parakeet
