#include "pipeline/run.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"

namespace melisma {
namespace {

/// Speech on both sides of a hole of up to this many samples may share a window.
constexpr int64_t kLongestFilledHole = 10 * kSampleRate;
/// How often a waiting call looks at its cancel flag.
constexpr auto kPollTime = std::chrono::milliseconds(25);
/// Samples are nominally within 1. This admits unscaled 32-bit integers; squares of far more
/// overflow.
constexpr float kMaxSample = 1e10F;

}  // namespace

Run::Run(const Network& network, Scheduler& scheduler, Tally& tally, AudioSource& audio,
         const TranscribeOptions& options, const TranscribeHooks& hooks)
    : network(network),
      scheduler(scheduler),
      tally(tally),
      audio_(audio),
      hooks_(hooks),
      transcription_(new Transcription{{options, network.tokenizer, network.shape.vocabulary}}),
      prompts_(settings(), network.tokenizer, hooks.on_warning),
      transcript_(settings(), hooks) {}

void Run::throw_if_cancelled() const {
  if (hooks_.cancel != nullptr && *hooks_.cancel) fail(ErrorKind::cancelled, "cancelled");
}

bool Run::read_block(AudioBlock& block, Fidelity fidelity) {
  throw_if_cancelled();
  const Tally::Timer timer(tally, &TranscriberStats::reading_seconds);
  if (!audio_.read_block(block, fidelity)) return false;
  const auto bad =
      std::ranges::find_if(block.samples, [](float x) { return !(std::abs(x) <= kMaxSample); });
  if (bad != block.samples.end()) {
    fail(ErrorKind::audio, "sample {} is {}, which is no sound",
         block.start + (bad - block.samples.begin()), *bad);
  }
  if (block.start < position_) {
    fail(ErrorKind::audio, "a block starts at sample {}, after one at {}", block.start, position_);
  }
  end_ = std::max(end_, block.end());
  return true;
}

void Run::read(Fidelity fidelity, const OpenSink& open) {
  struct Stretch {
    AudioOrigin origin;
    AudioSink* sink;
    int64_t end;
  };
  std::vector<Stretch> stretches;
  for (AudioBlock block; read_block(block, fidelity);) {
    std::erase_if(stretches, [&](const Stretch& stretch) {
      const bool is_over = block.start - stretch.end > kLongestFilledHole;
      if (is_over) stretch.sink->finish();
      return is_over;
    });
    position_ = block.start;
    if (block.samples.empty()) continue;
    auto stretch = std::ranges::find(stretches, block.origin, &Stretch::origin);
    if (stretch == stretches.end()) {
      stretch =
          stretches.insert(stretch, {block.origin, &open(block.origin, position()), position_});
    }
    if (position_ > stretch->end) stretch->sink->push(std::vector<float>(position_ - stretch->end));
    stretch->sink->push(block.samples);
    stretch->end = block.end();
  }
  position_ = end_;
  for (const Stretch& stretch : stretches) stretch.sink->finish();
}

std::optional<LanguageChoice> Run::given_language() const {
  if (settings().languages.size() > 1) return {};
  return LanguageChoice{settings().languages[0]};
}

std::future<WindowResult> Run::submit(WindowRequest request) {
  request.transcription = transcription_;
  return scheduler.submit(std::move(request));
}

bool Run::is_ready(const std::future<WindowResult>& result) const {
  throw_if_cancelled();
  return result.wait_for(kPollTime) == std::future_status::ready;
}

WindowResult Run::wait(std::future<WindowResult> result) const {
  while (!is_ready(result)) continue;
  return result.get();
}

Tensor Run::mel_of(std::span<const float> samples) {
  const Tally::Timer timer(tally, &TranscriberStats::log_mel_seconds);
  LogMel log_mel(network.device, network.shape.mels);
  log_mel.push(samples);
  return log_mel.finish_as_power();
}

void Run::warn(const std::string& message) const {
  if (hooks_.on_warning) hooks_.on_warning(message);
}

Transcript Run::finish(std::optional<std::string> text) {
  tally.add(&TranscriberStats::audio_seconds, duration());
  return transcript_.finish(duration(), std::move(text));
}

std::vector<FrameRange> clip_frames(const TranscribeOptions& options) {
  constexpr int64_t kNoEnd = Excerpt::kNever;
  std::vector<FrameRange> ranges;
  ranges.reserve(options.clips.size());
  for (const Clip& clip : options.clips) {
    ranges.push_back({nearest_frame(clip.start), clip.end ? nearest_frame(*clip.end) : kNoEnd});
  }
  if (ranges.empty()) ranges.push_back({0, kNoEnd});
  return ranges;
}

}  // namespace melisma
