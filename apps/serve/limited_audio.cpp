#include "limited_audio.h"

#include <fmt/core.h>

#include "api_error.h"

namespace melisma::serve {
namespace {

class LimitedAudio final : public AudioSource {
 public:
  LimitedAudio(const Order& order, double max_seconds, const WarningHandler& warn)
      : name_(order.filename),
        source_(open_audio(std::as_bytes(std::span(order.audio)), name_, warn)),
        max_seconds_(max_seconds) {
    require_within_limit(source_->expected_duration().value_or(0));
  }

  size_t read(std::span<float> samples) override {
    const size_t count = source_->read(samples);
    position_ += count;
    require_within_limit(static_cast<double>(position_) / kSampleRate);
    return count;
  }

  std::optional<double> expected_duration() const override { return source_->expected_duration(); }

 private:
  void require_within_limit(double seconds) const {
    if (seconds <= max_seconds_) return;
    throw ApiError(400, fmt::format("{}: is longer than the limit of {} s", name_, max_seconds_),
                   "file", "audio_too_long");
  }

  std::string name_;
  std::unique_ptr<AudioSource> source_;
  double max_seconds_;
  size_t position_ = 0;
};

}  // namespace

std::unique_ptr<AudioSource> open_limited_audio(const Order& order, double max_seconds,
                                                const WarningHandler& warn,
                                                const std::atomic<bool>& cancel) {
  auto audio = std::make_unique<LimitedAudio>(order, max_seconds, warn);
  if (!audio->expected_duration()) {
    // As with a browser's recordings. Decoding twice is cheap beside transcribing hours in vain.
    LimitedAudio trial(order, max_seconds, {});
    std::vector<float> samples(kSampleRate);
    while (!cancel && trial.read(samples) > 0) continue;
  }
  return audio;
}

}  // namespace melisma::serve
