#include "speakers.h"

#include <fmt/format.h>

#include <chrono>
#include <cmath>

#include "models/speakers/embedding.h"
#include "models/speakers/segmentation.h"
#include "pipeline/window_voices.h"
#include "random_models.h"

namespace melisma::report {
namespace {

void at_once(const std::function<void()>& work) { work(); }

std::vector<float> looped(std::span<const float> speech, int64_t first, int64_t count) {
  std::vector<float> samples(count);
  for (int64_t i = 0; i < count; ++i) samples[i] = speech[(first + i) % speech.size()];
  return samples;
}

/// Of a size that carries a signal through all the layers. Both devices round them alike.
nn::Loader::Source lively_weights(const Device& device) {
  return [random = RandomWeights(device, 1 << 20)](const std::string& name, const Shape& shape) {
    Tensor small = random(name, shape);
    if (name.starts_with("sincnet.norm") && name.ends_with("weight"))
      return random(name, {shape.count()}).reshape(shape);
    if (shape.rank() == 1) return small;
    const int64_t inputs = name.starts_with("onnx::") ? shape[-1] : shape.count() / shape[0];
    Tensor weights = Tensor::empty(small.device(), shape, DType::f16);
    const float gain = std::sqrt(6.0F / static_cast<float>(inputs)) / RandomWeights::kLargest;
    ops::multiply(small, nn::scalar(small.device(), gain), weights);
    return weights;
  };
}

class RandomNetworks {
 public:
  RandomNetworks(const Device& device, ops::Precision precision)
      : weights_{lively_weights(device), device},
        segmentation_(weights_, precision),
        embedding_(weights_, precision) {}

  /// The logits and the embeddings. As in a real recording, a window brings three phrases.
  std::array<std::vector<float>, 2> hear(std::span<const float> speech, int64_t windows) const {
    constexpr int64_t kPhrase = kSpeakerStepSamples / 3;
    std::vector<std::vector<float>> pieces(3 * windows);
    for (int64_t i = 0; i < std::ssize(pieces); ++i)
      pieces[i] = looped(speech, i * kPhrase, SpeakerNetworks::piece_samples(kPhrase / 640));
    return {
        segmentation_.run(looped(speech, 0, windows * SpeakerNetworks::kWindowSamples), at_once),
        embedding_.run(pieces, at_once)};
  }

 private:
  speakers::NamedWeights weights_;
  speakers::Segmentation segmentation_;
  speakers::Embedding embedding_;
};

/// Relative to how much the rows that were expected, of `width` each, differ from the first.
double relative_error(std::span<const float> values, std::span<const float> expected,
                      size_t width) {
  double error = 0;
  double whole = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    error += std::pow(values[i] - expected[i], 2);
    whole += std::pow(expected[i] - expected[i % width], 2);
  }
  return std::sqrt(error / whole);
}

}  // namespace

bool try_speaker_networks(const Device& device, std::span<const float> speech, int64_t windows) {
  constexpr double kTolerance = 0.01;
  const auto expected = RandomNetworks(Device::open("cpu"), ops::Precision::f32).hear(speech, 1);
  const auto results = RandomNetworks(device, ops::Precision::f32).hear(speech, 1);
  const double of_logits =
      relative_error(results[0], expected[0], SpeakerNetworks::kClasses.size());
  const double of_embeddings =
      relative_error(results[1], expected[1], SpeakerNetworks::kEmbeddingSize);
  fmt::print("relative errors: {:.1e} in segmentation, {:.1e} in embeddings\n", of_logits,
             of_embeddings);

  const RandomNetworks networks(device, ops::Precision::f16);
  networks.hear(speech, windows);  // Plans the products.
  const auto start = std::chrono::steady_clock::now();
  networks.hear(speech, windows);
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  fmt::print("{} windows: {:.0f}x real time\n", windows,
             static_cast<double>(windows * kSpeakerStepSamples) / kSampleRate / taken.count());
  return of_logits < kTolerance && of_embeddings < kTolerance;
}

}  // namespace melisma::report
