#include "models/whisper/log_mel.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "melisma/ops.h"

namespace melisma::whisper {
namespace {

constexpr int64_t kFftSize = 400;
constexpr int64_t kReach = kFftSize / 2;  // A frame is centred on its time.
constexpr int64_t kPieceFrames = 3200;    // A whole window goes in one piece.

int64_t samples_spanned(int64_t frames) { return (frames - 1) * kFrameSamples + kFftSize; }

Tensor periodic_hann(const Device& device) {
  std::array<float, kFftSize> window{};
  for (int i = 0; i < kFftSize; ++i) {
    window[i] = static_cast<float>((1 - std::cos(2 * std::numbers::pi * i / kFftSize)) / 2);
  }
  return Tensor::from(device, {kFftSize}, window);
}

}  // namespace

void normalise_mel(const Tensor& power, std::span<const Level> levels, const Tensor& out) {
  for (const auto& [frames, gain] : levels) {
    // (log10(max(x, 1e-10)) + 4) / 4, and no lower than eight decades under the maximum.
    ops::to_decibels(power.slice(0, frames.begin, frames.end),
                     out.slice(0, frames.begin, frames.end),
                     {.multiplier = 0.25F,
                      .reference = 1e-4F * std::pow(10.0F, -gain / 10),
                      .cutoff_db = -1.5F,
                      .top_db = 2});
  }
}

LogMel::LogMel(const Device& device, int mels)
    : device_(device), mels_(mels), hann_window_(periodic_hann(device)), pending_(kReach) {}

void LogMel::push(std::span<const float> samples) {
  pending_.insert(pending_.end(), samples.begin(), samples.end());
  samples_ += std::ssize(samples);
  while (std::ssize(pending_) >= samples_spanned(kPieceFrames)) transform(kPieceFrames);
}

void LogMel::transform(int64_t frames) {
  const int64_t span = samples_spanned(frames);
  if (std::ssize(pending_) < span) pending_.resize(span);
  if (frames_ == 0) {  // The start is mirrored.
    for (int64_t i = 1; i < kReach; ++i) pending_[kReach - i] = pending_[kReach + i];
  }
  const Tensor power = Tensor::empty(device_, {frames, kFftSize / 2 + 1});
  ops::spectrogram(Tensor::from(device_, {span}, std::span<const float>(pending_).first(span)),
                   power,
                   {.window_length = kFftSize,
                    .window_step = kFrameSamples,
                    .window_fn = hann_window_,
                    .center_windows = false,
                    .layout = ops::SpectrogramLayout::time_frequency});
  pieces_.push_back(Tensor::empty(device_, {frames, mels_}));
  ops::mel_filter_bank(power, pieces_.back(),
                       {.nfilter = mels_, .sample_rate = kSampleRate, .axis = 1});
  pending_.erase(pending_.begin(), pending_.begin() + frames * kFrameSamples);
  frames_ += frames;
}

Tensor LogMel::power_of_first(int64_t frames) {
  if (frames > frames_) transform(frames - frames_);
  Tensor all = pieces_.front();
  if (pieces_.size() > 1) {
    all = Tensor::empty(device_, {frames_, mels_});
    int64_t first = 0;
    for (Tensor& piece : pieces_) {
      ops::copy(piece, all.slice(0, first, first + piece.extent(0)));
      first += piece.extent(0);
      piece = {};
    }
  }
  return all;
}

Tensor LogMel::finish_recording(int64_t min_frames, float gain) {
  // Three more frames still hear the audio, and may hold the maximum that sets the floor.
  const int64_t whole_frames = samples_ / kFrameSamples;
  const Tensor all = power_of_first(std::max(whole_frames + 3, min_frames));
  const Level level{{0, frames_}, gain};
  normalise_mel(all, {&level, 1}, all);
  return all.slice(0, 0, std::max(whole_frames, min_frames));
}

Tensor LogMel::finish_excerpt() { return power_of_first(samples_ / kFrameSamples); }

}  // namespace melisma::whisper
