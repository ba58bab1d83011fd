#include "models/speakers/filter_bank.h"

#include <cfloat>
#include <cmath>
#include <numbers>
#include <numeric>

#include "melisma/audio.h"
#include "models/speakers/named_weights.h"

namespace melisma::speakers {
namespace {

constexpr int64_t kLength = 400;
constexpr int64_t kHop = 160;
constexpr int64_t kBlock = std::gcd(kLength, kHop);
constexpr int64_t kPoints = 512;
constexpr int64_t kBins = kPoints / 2;  // No band has the highest.
constexpr double kPreemphasis = 0.97;
constexpr double kTurn = 2 * std::numbers::pi;

/// Taking off a frame's mean, pre-emphasis, the window and the Fourier transform are all linear, so
/// they are one matrix. Its rows are built by applying their transposes in reverse.
Tensor transform_weights(const Device& device) {
  std::array<double, kLength> window{};
  std::array<double, kPoints> cosines{};
  for (int64_t i = 0; i < kLength; ++i)
    window[i] = std::pow((1 - std::cos(kTurn * i / (kLength - 1))) / 2, 0.85);
  for (int64_t i = 0; i < kPoints; ++i) cosines[i] = std::cos(kTurn * i / kPoints);

  const Shape shape = {2 * kBins, kBlock, kLength / kBlock};
  std::vector<float> weights(shape.count());
  for (int64_t output = 0; output < shape[0]; ++output) {
    const int64_t phase = output / kBins * kPoints / 4;
    std::array<double, kLength> row{};
    for (int64_t i = 0; i < kLength; ++i) {
      const double weight = window[i] * cosines[(output % kBins * i + phase) % kPoints];
      row[i] += weight;
      row[std::max<int64_t>(0, i - 1)] -= kPreemphasis * weight;
    }
    const double mean = std::reduce(row.begin(), row.end()) / kLength;
    for (int64_t i = 0; i < kLength; ++i)
      weights[(output * kBlock + i % kBlock) * shape[2] + i / kBlock] = row[i] - mean;
  }
  return Tensor::from(device, shape, weights);
}

/// Unlike those of ops::mel_filter_bank, the triangles are straight in mels and not in hertz.
Tensor band_weights(const Device& device) {
  const auto mel = [](double hertz) { return std::log1p(hertz / 700); };
  const double spacing = (mel(kSampleRate / 2.0) - mel(20)) / (FilterBank::kBands + 1);
  const Shape shape = {FilterBank::kBands, 2 * kBins};
  std::vector<float> weights(shape.count());
  for (int64_t bin = 0; bin < shape[1]; ++bin) {
    const double place = (mel(1.0 * kSampleRate * (bin % kBins) / kPoints) - mel(20)) / spacing;
    for (int64_t band = 0; band < shape[0]; ++band)
      weights[band * shape[1] + bin] = std::max(0.0, 1 - std::abs(place - 1 - band));
  }
  return Tensor::from(device, shape, weights);
}

}  // namespace

FilterBank::FilterBank(const Device& device)
    : device_(device),
      transform_{ops::pack(transform_weights(device), ops::Precision::f32), {}},
      bands_{ops::pack(band_weights(device), ops::Precision::f32), {}} {}

int64_t FilterBank::frames_of(int64_t samples) { return (samples - kLength) / kHop + 1; }

Tensor FilterBank::apply(std::span<const float> samples) const {
  const int64_t frames = frames_of(std::ssize(samples));
  const Tensor parts = Tensor::empty(device_, {frames, 2 * kBins});
  convolve(Tensor::from(device_, {std::ssize(samples) / kBlock, kBlock}, samples), transform_,
           {.stride = kHop / kBlock}, parts);
  ops::multiply(parts, parts, parts);
  Tensor bands = Tensor::empty(device_, {frames, kBands});
  bands_.apply(parts, bands);
  ops::to_decibels(bands, bands,
                   {.multiplier = std::numbers::ln10_v<float>,
                    .reference = 1,
                    .cutoff_db = std::log(FLT_EPSILON)});
  const Tensor offsets = Tensor::empty(device_, {1, kBands});
  ops::merge_rows(bands, filled(device_, {frames}, -1 / static_cast<float>(frames)),
                  Tensor::from(device_, {2}, std::array{0, static_cast<int32_t>(frames)}), offsets);
  ops::add(bands, offsets, bands);
  return bands;
}

}  // namespace melisma::speakers
