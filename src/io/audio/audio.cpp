#include "melisma/audio.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <deque>
#include <vector>

#include "core/fail.h"
#include "io/audio/track_choice.h"
#include "io/audio/track_reader.h"

namespace melisma::io {
namespace {

/// What tracks can add up to.
constexpr float kMaxSum = 1e10f;

class FileAudio final : public AudioSource {
 public:
  FileAudio(InputFile file, WarningHandler warn, const AudioOptions& options)
      : file_(std::move(file)),
        warn_(std::move(warn)),
        channels_(options.live && options.channels == Channels::automatic ? Channels::mix
                                                                          : options.channels),
        unstarted_(open_tracks(file_, options.track, warn_)) {
    for (const OpenTrack& track : unstarted_) {
      duration_ = std::max(duration_, track.frames.estimated_end());
    }
    file_.on_stall([this, cancel = options.cancel] {
      throw_if_set(cancel);
      stalled();
    });
  }

  size_t read(std::span<float> samples) override {
    return unwrapped([&] { return read_mix(samples); });
  }

  bool read_block(AudioBlock& block, Fidelity fidelity) override {
    return unwrapped([&] { return read_earliest(block, fidelity); });
  }

  std::optional<double> expected_duration() const override { return duration_; }

 private:
  size_t read_mix(std::span<float> samples) {
    start({channels_, Fidelity::reference, false});
    std::ranges::fill(samples, 0.0f);
    const int64_t end = position_ + std::ssize(samples);
    for (Reading& reading : readings_) add(reading, samples);
    const int64_t count = std::clamp<int64_t>(known_end_, position_, end) - position_;
    position_ += count;
    return count;
  }

  bool read_earliest(AudioBlock& block, Fidelity fidelity) {
    start({channels_, fidelity, true, file_.is_live()});
    Reading* earliest = nullptr;
    for (Reading& reading : readings_) {
      const AudioBlock* next = reading.reader.peek();
      if (next && (!earliest || next->start < earliest->reader.peek()->start)) earliest = &reading;
    }
    if (!earliest) return false;
    block = earliest->reader.take();
    block.origin.track = earliest->number;
    return true;
  }

  struct Reading {
    Reading(OpenTrack track, const Hearing& hearing, WarningHandler warn)
        : number(track.number), reader(std::move(track.frames), hearing, std::move(warn)) {}

    std::optional<int> number;
    TrackReader reader;
  };

  /// The first read settles how the file is heard.
  void start(const Hearing& hearing) {
    for (OpenTrack& track : std::exchange(unstarted_, {})) {
      WarningHandler warn = warn_;
      if (warn && track.number) {
        warn = [this, number = *track.number](const std::string& line) {
          warn_(fmt::format("{} (audio track {})", line, number));
        };
      }
      readings_.emplace_back(std::move(track), hearing, std::move(warn));
    }
  }

  /// Adds a track's share of the samples from `position_`.
  void add(Reading& reading, std::span<float> samples) {
    const int64_t end = position_ + std::ssize(samples);
    while (const AudioBlock* block = reading.reader.peek()) {
      const int64_t block_end = block->end();
      known_end_ = std::max(known_end_, block_end);
      for (int64_t t = std::max(block->start, position_); t < std::min(block_end, end); ++t) {
        float& sum = samples[t - position_];
        sum = std::clamp(sum + block->samples[t - block->start], -kMaxSum, kMaxSum);
      }
      if (block_end <= end) reading.reader.take();
      if (block_end >= end) return;
    }
  }

  InputFile file_;
  WarningHandler warn_;
  Channels channels_;
  std::vector<OpenTrack> unstarted_;
  std::deque<Reading> readings_;
  std::optional<double> duration_;
  int64_t position_ = 0;   ///< Of `read`.
  int64_t known_end_ = 0;  ///< The audio lasts at least until this sample.
};

}  // namespace
}  // namespace melisma::io

std::unique_ptr<melisma::AudioSource> melisma::open_audio(const std::filesystem::path& path,
                                                          const WarningHandler& warn,
                                                          const AudioOptions& options) {
  return io::unwrapped([&] {
    io::InputFile file(path, [&] { throw_if_set(options.cancel); });
    if (options.live) file.make_live();
    return std::make_unique<io::FileAudio>(std::move(file), warn, options);
  });
}

std::unique_ptr<melisma::AudioSource> melisma::open_audio(std::span<const std::byte> bytes,
                                                          const std::string& name,
                                                          const WarningHandler& warn,
                                                          const AudioOptions& options) {
  return std::make_unique<io::FileAudio>(io::InputFile(bytes, name), warn, options);
}

std::unique_ptr<melisma::AudioSource> melisma::open_audio(int descriptor, const std::string& name,
                                                          const WarningHandler& warn,
                                                          const AudioOptions& options) {
  Descriptor copy(fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
  struct stat status {};
  if (!copy.is_open() || fstat(copy.get(), &status) != 0) {
    if (errno == EBADF) fail(ErrorKind::invalid_argument, "{}: is not an open descriptor", name);
    throw std::system_error(errno, std::generic_category(), name);  // No fault of the file's.
  }
  if (!S_ISREG(status.st_mode)) fail(ErrorKind::audio, "{}: is not a regular file", name);
  if (status.st_size == 0) fail(ErrorKind::audio, "{}: is empty", name);
  return std::make_unique<io::FileAudio>(io::InputFile(std::move(copy), status.st_size, name), warn,
                                         options);
}
