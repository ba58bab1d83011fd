#include "melisma/audio.h"

#include <algorithm>
#include <vector>

#include "core/fail.h"
#include "io/audio/frame_decoder.h"
#include "io/audio/frame_edits.h"
#include "io/audio/resampler.h"

namespace melisma::io {
namespace {

/// Audio is decoded, and stereo judged, this many seconds at a time.
constexpr double kBlockSeconds = 1;

// Two channels cancel when, for long enough, their difference is audible (over -70 dB) and their
// sum is 15 dB below it.
constexpr double kMinCancellingSeconds = 0.1;
constexpr double kAudiblePower = 1e-7;
constexpr double kCancellingRatio = 32;

class FileAudio final : public AudioSource {
 public:
  FileAudio(InputFile file, WarningHandler warn)
      : decoder_(std::move(file)), warn_(std::move(warn)) {
    decode_block();  // A file with nothing readable in it fails here.
  }

  size_t read(std::span<float> samples) override {
    size_t filled = 0;
    while (filled < samples.size() && (taken_ < block_.size() || !ended_)) {
      if (taken_ == block_.size()) decode_block();
      const size_t count = std::min(samples.size() - filled, block_.size() - taken_);
      for (size_t i = 0; i < count; ++i) samples[filled + i] = block_[taken_ + i] / 32768.0f;
      filled += count;
      taken_ += count;
    }
    return filled;
  }

  std::optional<double> expected_duration() const override {
    return decoder_.demuxer().estimated_duration();
  }

 private:
  void decode_block() {
    std::vector<Owned<AVFrame>> frames;
    double seconds = 0;
    while (seconds < kBlockSeconds && !ended_) {
      Owned<AVFrame> frame = decoder_.next();
      ended_ = !frame;
      if (ended_) break;
      seconds += seconds_of(*frame);
      frames.push_back(std::move(frame));
    }
    judge_stereo(measure_stereo(frames), seconds);

    block_.clear();
    taken_ = 0;
    for (const Owned<AVFrame>& frame : frames) {
      if (cancelling_) copy_left_to_right(*frame);
      check(resampler_.convert(*frame, block_));
    }
    has_audio_ |= !frames.empty();
    if (ended_) finish();
  }

  void judge_stereo(const StereoPower& power, double seconds) {
    if (seconds < kMinCancellingSeconds || power.difference + power.sum < kAudiblePower) return;
    // Pauses, where only unrelated noise is left in the channels, change nothing.
    if (power.sum > 2 * power.difference) cancelling_ = false;
    if (power.difference < kCancellingRatio * power.sum) return;
    cancelling_ = true;
    if (!std::exchange(warned_of_cancelling_, true)) {
      warn("its two channels cancel each other, so the left one is used alone");
    }
  }

  void finish() {
    check(resampler_.flush(block_));
    const std::optional<std::string> defect = decoder_.defect();
    if (!defect) return;
    if (!has_audio_) fail(ErrorKind::audio, "{}: {}", name(), *defect);
    warn(*defect);
  }

  void check(int resampler_status) const {
    if (resampler_status >= 0) return;
    fail(ErrorKind::audio, "{}: cannot be resampled: {}", name(),
         ffmpeg_error_text(resampler_status));
  }

  void warn(std::string_view message) const {
    if (warn_) warn_(fmt::format("{}: {}", name(), message));
  }

  const std::string& name() const { return decoder_.demuxer().name(); }

  FrameDecoder decoder_;
  Resampler resampler_;
  WarningHandler warn_;
  std::vector<int16_t> block_;
  size_t taken_ = 0;
  bool ended_ = false;
  bool has_audio_ = false;
  bool cancelling_ = false;
  bool warned_of_cancelling_ = false;
};

}  // namespace
}  // namespace melisma::io

std::unique_ptr<melisma::AudioSource> melisma::open_audio(const std::filesystem::path& path,
                                                          const WarningHandler& warn,
                                                          const AudioOptions& /*options*/) {
  return std::make_unique<io::FileAudio>(io::InputFile(path), warn);
}

std::unique_ptr<melisma::AudioSource> melisma::open_audio(std::span<const std::byte> bytes,
                                                          const std::string& name,
                                                          const WarningHandler& warn,
                                                          const AudioOptions& /*options*/) {
  return std::make_unique<io::FileAudio>(io::InputFile(bytes, name), warn);
}
