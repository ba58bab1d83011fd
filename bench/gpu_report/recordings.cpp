#include "recordings.h"

#include <fmt/format.h>

#include "understudy.h"

namespace melisma::report {
namespace {

constexpr int64_t kClipSeconds = 8;

class Loop final : public AudioSource {
 public:
  Loop(std::span<const float> speech, size_t first, size_t count)
      : speech_(speech), position_(first), end_(first + count) {}

  size_t read(std::span<float> samples) override {
    const size_t count = std::min(samples.size(), end_ - position_);
    for (samples = samples.first(count); !samples.empty();) {
      const auto rest = speech_.subspan(position_ % speech_.size());
      const size_t taken = std::min(rest.size(), samples.size());
      std::copy_n(rest.begin(), taken, samples.begin());
      samples = samples.subspan(taken);
      position_ += taken;
    }
    return count;
  }

 private:
  std::span<const float> speech_;
  size_t position_;
  size_t end_;
};

}  // namespace

void time_recordings(const Device& device, std::string_view shape, const Model& teacher,
                     std::span<const float> speech, int64_t seconds) {
  const auto random = random_recogniser(shape, device);
  for (const int64_t count : {int64_t{1}, seconds / kClipSeconds}) {
    const size_t samples = seconds / count * kSampleRate;
    Understudy understudy(random, teacher, count, [&](size_t index) {
      return std::make_unique<Loop>(speech, index * samples, samples);
    });
    understudy.play();  // Loads the kernels, and plans the products.
    const auto [taken, stats, batch_size] = understudy.play();
    fmt::print("{} x {} s: {:.0f}x real time; {} windows in batches of {}, {} tokens, {} steps\n",
               count, seconds / count, stats.audio_seconds / taken, stats.windows, batch_size,
               stats.tokens, stats.steps);
  }
}

}  // namespace melisma::report
