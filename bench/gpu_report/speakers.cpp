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

class RandomNetworks {
 public:
  RandomNetworks(const Device& device, ops::Precision precision)
      : weights_{RandomWeights(device, 1 << 20), device},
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

/// The length of the difference over that of what was expected.
double relative_error(std::span<const float> values, std::span<const float> expected) {
  double error = 0;
  double whole = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    error += std::pow(values[i] - expected[i], 2);
    whole += std::pow(expected[i], 2);
  }
  return std::sqrt(error / whole);
}

}  // namespace

bool try_speaker_networks(const Device& device, std::span<const float> speech, int64_t windows) {
  constexpr double kTolerance = 5e-3;  // Ten roundings to f16.
  const auto expected = RandomNetworks(Device::open("cpu"), ops::Precision::f32).hear(speech, 1);
  const RandomNetworks networks(device, ops::Precision::f16);
  const auto results = networks.hear(speech, 1);
  const double of_logits = relative_error(results[0], expected[0]);
  const double of_embeddings = relative_error(results[1], expected[1]);
  fmt::print("relative errors: {:.1e} in segmentation, {:.1e} in embeddings\n", of_logits,
             of_embeddings);

  const auto start = std::chrono::steady_clock::now();
  networks.hear(speech, windows);
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  fmt::print("{} windows: {:.0f}x real time\n", windows,
             static_cast<double>(windows * kSpeakerStepSamples) / kSampleRate / taken.count());
  return of_logits < kTolerance && of_embeddings < kTolerance;
}

}  // namespace melisma::report
