#include "upload.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <utility>

#include "../console.h"
#include "api_error.h"

namespace melisma::serve {
namespace {

/// Holds whatever OpenAI's own service takes, which is 25 MB.
constexpr uint64_t kMaxBytesInMemory = 32 << 20;

std::string temporary_folder() {
  const char* variable = std::getenv("TMPDIR");
  return variable != nullptr && *variable != '\0' ? variable : "/tmp";
}

void require_kept(std::error_code failure) {
  if (!failure) return;
  throw ApiError(
      500, fmt::format("cannot keep an upload in {}: {}", temporary_folder(), failure.message()));
}

double to_seconds(int64_t samples) { return static_cast<double>(samples) / kSampleRate; }

bool asks_for_several(const AudioOptions& options) {
  return options.channels == Channels::split || options.track == "all";
}

class LimitedAudio final : public AudioSource {
 public:
  LimitedAudio(const Upload& upload, const TranscriptRequest& request, double max_seconds,
               const WarningHandler& warn)
      : name_(request.filename),
        source_(upload.open(name_, warn, request.audio_options)),
        max_seconds_(max_seconds),
        // A client cannot know that its stereo will be taken for a call, so both sides fit.
        max_work_seconds_(asks_for_several(request.audio_options) ? max_seconds : 2 * max_seconds) {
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

bool Allowance::take(int64_t bytes) {
  for (int64_t left = left_; left >= bytes;) {
    if (left_.compare_exchange_weak(left, left - bytes)) return true;
  }
  return false;
}

Upload::Upload(UploadSpace& space, uint64_t stated_bytes) : space_(space) {
  if (stated_bytes > kMaxBytesInMemory) return;
  const size_t size = stated_bytes > 0 ? stated_bytes : kMaxBytesInMemory;
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  if (pages != MAP_FAILED) memory_ = {static_cast<char*>(pages), size};
}

void Upload::append(std::string_view bytes) {
  const int64_t count = std::ssize(bytes);
  if (count == 0) return;
  if (!space_.total.take(count)) {
    throw ApiError(429, "the server holds all the uploads that it can; try again", {},
                   "queue_full");
  }
  size_ += count;
  if (size_ > std::ssize(memory_) || !space_.memory.take(count)) return spill(bytes);
  bytes.copy(memory_.data() + in_memory_, count);
  in_memory_ += count;
}

void Upload::spill(std::string_view more) {
  if (file_ < 0) {
    std::string path = temporary_folder() + "/melisma-XXXXXX";
    file_ = mkostemp(path.data(), O_CLOEXEC);
    if (file_ < 0) require_kept({errno, std::generic_category()});
    unlink(path.c_str());
  }
  require_kept(cli::write_all(file_, {memory_.data(), static_cast<size_t>(in_memory_)}));
  require_kept(cli::write_all(file_, more));
  release_memory();
}

std::unique_ptr<AudioSource> Upload::open(const std::string& name, const WarningHandler& warn,
                                          const AudioOptions& options) const {
  if (file_ >= 0) return open_audio(file_, name, warn, options);
  return open_audio(std::as_bytes(memory_.first(in_memory_)), name, warn, options);
}

std::string Upload::bytes() const {
  if (file_ < 0) return {memory_.data(), static_cast<size_t>(in_memory_)};
  std::string all(size_, '\0');
  if (pread(file_, all.data(), all.size(), 0) != size_)
    require_kept({EIO, std::generic_category()});
  return all;
}

void Upload::release_memory() {
  if (!memory_.empty()) munmap(memory_.data(), memory_.size());
  memory_ = {};
  space_.memory.give_back(std::exchange(in_memory_, 0));
}

void Upload::clear() {
  release_memory();
  if (file_ >= 0) close(std::exchange(file_, -1));
  space_.total.give_back(std::exchange(size_, 0));
}

std::unique_ptr<AudioSource> open_limited_audio(const Upload& upload,
                                                const TranscriptRequest& request,
                                                double max_seconds, const WarningHandler& warn,
                                                const std::atomic<bool>& cancel) {
  auto audio = std::make_unique<LimitedAudio>(upload, request, max_seconds, warn);
  // A browser's recordings state no length. Decoding twice is cheap beside transcribing hours in
  // vain.
  if (!audio->expected_duration() || asks_for_several(request.audio_options)) {
    LimitedAudio trial(upload, request, max_seconds, {});
    AudioBlock block;
    while (!cancel && trial.read_block(block, Fidelity::exact)) continue;
  }
  return audio;
}

}  // namespace melisma::serve
