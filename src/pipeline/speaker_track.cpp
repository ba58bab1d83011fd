#include "pipeline/speaker_track.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace melisma {
namespace {

/// The LSTM's steps are products with a row for each window.
constexpr int64_t kWindowsInBatch = 24;

int64_t samples_of_windows(int64_t count) {
  return (count - 1) * kSpeakerStepSamples + SpeakerNetworks::kWindowSamples;
}

}  // namespace

void SpeakerTrack::push(std::span<const float> samples) {
  samples_.insert(samples_.end(), samples.begin(), samples.end());
  // Not until there is more, so that the last batch is never empty.
  while (std::ssize(samples_) > samples_of_windows(kWindowsInBatch))
    start_batch(kWindowsInBatch, false);
}

std::vector<WindowVoices> SpeakerTrack::finish() {
  const int64_t excess =
      std::max<int64_t>(0, std::ssize(samples_) - SpeakerNetworks::kWindowSamples);
  if (!samples_.empty()) start_batch(1 + divide_up(excess, kSpeakerStepSamples), true);
  collect();
  return std::move(windows_);
}

void SpeakerTrack::start_batch(int64_t count, bool is_last) {
  collect();
  const auto up_to = [&](int64_t end) {
    return samples_.begin() + std::min<int64_t>(end, std::ssize(samples_));
  };
  SpeakerBatch batch{
      {samples_.begin(), up_to(samples_of_windows(count))}, std::ssize(windows_), count, is_last};
  samples_.erase(samples_.begin(), up_to(count * kSpeakerStepSamples));
  batch_ = std::async(std::launch::async, [this, batch = std::move(batch)] {
    const std::lock_guard turn(stream_.speaker_models.busy);
    stream_.throw_if_cancelled();
    return hear_voices(batch, networks_, [&](const std::function<void()>& work) {
      stream_.throw_if_cancelled();
      stream_.scheduler.take_turn([&] {
        const Tally::Timer timer(stream_.tally, &TranscriberStats::speaker_seconds);
        work();
      });
    });
  });
}

void SpeakerTrack::collect() {
  if (!batch_.valid()) return;
  for (WindowVoices& window : batch_.get()) windows_.push_back(std::move(window));
}

}  // namespace melisma
