#include "pipeline/stream_context.h"

#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"
#include "core/backend.h"
#include "core/fail.h"

namespace melisma {
namespace {

/// Samples are nominally within 1. This admits unscaled 32-bit integers; squares of far more
/// overflow.
constexpr float kMaxSample = 1e10F;
/// With more, the voice detector's LSTM sets the pace.
constexpr int kHelpers = 4;

int choose_batch_size(const Model& model, int asked) {
  if (asked < 0 || asked > Transcriber::kMaxBatchSize) {
    fail(ErrorKind::invalid_argument, "batch size: expected 0 (automatic) to {}, got {}",
         Transcriber::kMaxBatchSize, asked);
  }
  if (asked > 0) return asked;
  // On a CPU, past 16 windows a step reads twice as much of their caches as of the weights.
  const BackendTraits traits = model.device().backend().traits();
  const Recogniser& recogniser = model.recogniser();
  // A GPU's products take 32 rows at the price of one.
  const int64_t useful =
      traits.is_host ? 16 : std::min<int64_t>(round_up(recogniser.saturating_windows(), 32), 128);
  return static_cast<int>(
      std::clamp<int64_t>(traits.batch_bytes / recogniser.bytes_per_window(1), 1, useful));
}

}  // namespace

void require_sound(std::span<const float> samples, int64_t start) {
  const auto bad =
      std::ranges::find_if(samples, [](float x) { return !(std::abs(x) <= kMaxSample); });
  if (bad != samples.end()) {
    fail(ErrorKind::audio, "sample {} is {}, which is no sound", start + (bad - samples.begin()),
         *bad);
  }
}

Engine::Engine(Model loaded, int batch_size, SpeakerSource speakers)
    : model(std::move(loaded)),
      speaker_models(std::move(speakers), model.device(), model.precision()),
      scheduler(model.recogniser(), choose_batch_size(model, batch_size), tally) {}

StreamContext::StreamContext(Engine& engine, const TranscribeOptions& options,
                             TranscribeHooks hooks, std::function<void(StreamEvent)> post)
    : recogniser(engine.model.recogniser()),
      scheduler(engine.scheduler),
      speaker_models(engine.speaker_models),
      tally(engine.tally),
      post(std::move(post)),
      script(options.script ? std::make_shared<ScriptIndex>(options.script) : nullptr),
      hooks_(std::move(hooks)),
      transcription_(
          std::make_shared<Transcription>(DecodeSettings(options, abilities()), vocabulary())),
      presence_(engine.presence),
      helpers_(scheduler.is_on_host() || presence_.use_count() > 1 + kHelpers ? 0 : kHelpers),
      prompts_(options, abilities(), vocabulary(), hooks_.on_warning),
      transcript_(settings(), hooks_) {}

std::vector<FrameRange> StreamContext::clips() const {
  std::vector<FrameRange> ranges;
  ranges.reserve(options().clips.size());
  for (const Clip& clip : options().clips)
    ranges.push_back({nearest_frame(clip.start), clip.end ? nearest_frame(*clip.end) : kNever});
  if (ranges.empty()) ranges.push_back({0, kNever});
  return ranges;
}

std::optional<LanguageChoice> StreamContext::given_language() const {
  if (settings().languages.size() > 1 && settings().listens) return {};
  return settings().presumed_language();
}

void StreamContext::move_to(int64_t position, int64_t end) {
  position_ = position;
  end_ = end;
}

Tensor StreamContext::features_of(std::span<const float> samples) {
  const Tally::Timer timer(tally, &TranscriberStats::log_mel_seconds);
  const std::unique_ptr<Features> features = recogniser.make_features();
  features->push(samples);
  return features->finish_excerpt();
}

std::future<WindowResult> StreamContext::submit(WindowRequest request) {
  request.transcription = transcription_;
  recogniser.prepare(request);
  return scheduler.submit(std::move(request));
}

bool StreamContext::is_ready(const std::future<WindowResult>& result) const {
  throw_if_cancelled();
  return result.wait_for(kPollTime) == std::future_status::ready;
}

WindowResult StreamContext::wait(std::future<WindowResult> result) const {
  while (!is_ready(result)) continue;
  return result.get();
}

void StreamContext::warn(const std::string& message) const {
  if (hooks_.on_warning) hooks_.on_warning(message);
}

void StreamContext::throw_if_cancelled() const {
  if (transcription_->abandoned) fail(ErrorKind::cancelled, "cancelled");
  throw_if_set(hooks_.cancel);
}

}  // namespace melisma
