#include "limited_audio.h"

#include <fmt/format.h>

#include "api_error.h"

namespace melisma::serve {
namespace {

double to_seconds(int64_t samples) { return static_cast<double>(samples) / kSampleRate; }

bool asks_for_several(const AudioOptions& options) {
  return options.channels == Channels::split || options.track == "all";
}

class LimitedAudio final : public AudioSource {
 public:
  LimitedAudio(const Upload& upload, const Order& order, double max_seconds,
               const WarningHandler& warn)
      : name_(order.filename),
        source_(io::open_audio(upload.open(name_), warn, order.audio_options)),
        max_seconds_(max_seconds),
        // A client cannot know that its stereo will be taken for a call, so both sides fit.
        max_work_seconds_(asks_for_several(order.audio_options) ? max_seconds : 2 * max_seconds) {
    require_within_limit(source_->expected_duration().value_or(0));
  }

  size_t read(std::span<float> samples) override {
    const size_t count = source_->read(samples);
    samples_read_ += static_cast<int64_t>(count);
    require_within_limit(to_seconds(samples_read_));
    return count;
  }

  bool read_block(AudioBlock& block, Fidelity fidelity) override {
    if (!source_->read_block(block, fidelity)) return false;
    require_within_limit(to_seconds(block.end()));
    samples_read_ += std::ssize(block.samples);
    if (to_seconds(samples_read_) > max_work_seconds_)
      refuse("its channels and tracks together are");
    return true;
  }

  std::optional<double> expected_duration() const override { return source_->expected_duration(); }

 private:
  void require_within_limit(double seconds) const {
    if (seconds > max_seconds_) refuse("is");
  }

  [[noreturn]] void refuse(std::string_view what) const {
    throw ApiError(400,
                   fmt::format("{}: {} longer than the limit of {} s", name_, what, max_seconds_),
                   "file", "audio_too_long");
  }

  std::string name_;
  std::unique_ptr<AudioSource> source_;
  double max_seconds_;
  double max_work_seconds_;
  int64_t samples_read_ = 0;
};

}  // namespace

std::unique_ptr<AudioSource> open_limited_audio(const Upload& upload, const Order& order,
                                                double max_seconds, const WarningHandler& warn,
                                                const std::atomic<bool>& cancel) {
  auto audio = std::make_unique<LimitedAudio>(upload, order, max_seconds, warn);
  // A browser's recordings state no length. Decoding twice is cheap beside transcribing hours in
  // vain.
  if (!audio->expected_duration() || asks_for_several(order.audio_options)) {
    LimitedAudio trial(upload, order, max_seconds, {});
    AudioBlock block;
    while (!cancel && trial.read_block(block, Fidelity::exact)) continue;
  }
  return audio;
}

}  // namespace melisma::serve
