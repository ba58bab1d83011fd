#include "models/parakeet/mel.h"

#include <cmath>
#include <numbers>

namespace melisma::parakeet {
namespace {

/// Added to the power before its logarithm is taken.
constexpr float kPowerFloor = 0x1p-24F;

Tensor symmetric_hann(const Device& device, int length) {
  std::vector<float> window(length);
  for (int i = 0; i < length; ++i)
    window[i] = static_cast<float>((1 - std::cos(2 * std::numbers::pi * i / (length - 1))) / 2);
  return Tensor::from(device, {length}, window);
}

}  // namespace

void MelPower::push(std::span<const float> samples) {
  samples_.insert(samples_.end(), samples.begin(), samples.end());
}

Tensor MelPower::finish_excerpt() {
  const Device& device = network_.device;
  const FeatureConfig& config = network_.config.features;
  const int64_t count = std::ssize(samples_) - 1;
  const Tensor given = Tensor::from(device, {count + 1}, samples_);
  const Tensor emphasised = Tensor::empty(device, {count});
  ops::multiply(given.slice(0, 0, count), nn::scalar(device, -config.preemphasis), emphasised);
  ops::add(emphasised, given.slice(0, 1, count + 1), emphasised);

  const ops::SpectrogramOptions options = {
      .window_length = config.window_length,
      .window_step = kFrameSamples,
      .nfft = config.nfft,
      .window_fn = symmetric_hann(device, config.window_length),
      .reflect_padding = false,
      .layout = ops::SpectrogramLayout::time_frequency};
  const Tensor spectra = Tensor::empty(device, ops::spectrogram_shape(count, options));
  ops::spectrogram(emphasised, spectra, options);
  const int64_t frames = count / kFrameSamples;
  Tensor power = Tensor::empty(device, {frames, network_.config.mels});
  ops::mel_filter_bank(spectra.slice(0, 0, frames), power,
                       {.nfilter = network_.config.mels, .sample_rate = kSampleRate, .axis = 1});
  return power;
}

void standardise_mel(const Tensor& power, std::span<const Level> levels, const Tensor& out) {
  const Level unchanged{{0, power.extent(0)}};
  for (const auto& [frames, gain] : levels.empty() ? std::span(&unchanged, 1) : levels) {
    const float unit = std::pow(10.0F, -gain / 10);
    const Tensor part = out.slice(0, frames.begin, frames.end);
    ops::add(power.slice(0, frames.begin, frames.end),
             nn::scalar(power.device(), kPowerFloor * unit), part);
    ops::to_decibels(part, part, {.multiplier = std::numbers::ln10_v<float>, .reference = unit});
  }
  ops::standardize_columns(out, out, {.unbiased = true, .epsilon = 1e-5F});
}

}  // namespace melisma::parakeet
