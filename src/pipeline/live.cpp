// Live mode: words as they are spoken, first provisional and then final.
#include <fmt/format.h>

#include <list>
#include <map>

#include "pipeline/live_voice.h"

namespace melisma {
namespace {

/// A hearing that has so many seconds more than the latency to catch up is late.
constexpr double kTolerableLag = 3;

class LiveMode final : public StreamMode {
 public:
  explicit LiveMode(StreamContext& stream) : stream_(stream) {}

  AudioSink& open(const AudioOrigin& origin, int64_t frame) override {
    return voices_.emplace_back(stream_, origin, frame, languages_[origin],
                                [this](double seconds) { note_lag(seconds); });
  }

  void collect() override {
    voices_.remove_if([](const LiveVoice& voice) { return voice.is_finished(); });
    int64_t frame = stream_.position();
    for (const LiveVoice& voice : voices_) frame = std::min(frame, voice.position());
    // With one origin, segments are added in order.
    stream_.transcript().pass_on(languages_.size() > 1 ? seconds_of(frame) : INFINITY);
  }

  void catch_up() override {
    collect();
    for (LiveVoice& voice : voices_) voice.catch_up();
    collect();
    stream_.transcript().report_progress(stream_.duration());
  }

  void drain() override { collect(); }

 private:
  void note_lag(double seconds) {
    const TranscribeOptions& options = stream_.options();
    if (seconds < options.latency + options.end_pause + kTolerableLag ||
        std::exchange(has_warned_, true)) {
      return;
    }
    stream_.warn(fmt::format(
        "the audio came {:.0f} s ahead of the text; no speech is lost, but words come later",
        seconds));
  }

  StreamContext& stream_;
  std::map<AudioOrigin, LanguageTracker> languages_;
  std::list<LiveVoice> voices_;
  bool has_warned_ = false;
};

}  // namespace

std::unique_ptr<StreamMode> make_live_mode(StreamContext& stream) {
  return std::make_unique<LiveMode>(stream);
}

}  // namespace melisma
