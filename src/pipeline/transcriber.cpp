#include "melisma/transcriber.h"

#include <algorithm>

#include "core/backend.h"
#include "core/fail.h"
#include "model/languages.h"
#include "pipeline/recording.h"

namespace melisma {
namespace {

int choose_batch_size(const Network& network, int asked) {
  if (asked < 0 || asked > Transcriber::kMaxBatchSize) {
    fail(ErrorKind::invalid_argument, "batch size: expected 0 (automatic) to {}, got {}",
         Transcriber::kMaxBatchSize, asked);
  }
  if (asked > 0) return asked;
  // On a CPU, past 12 windows a step reads four times as much of their caches as of the weights.
  const BackendTraits traits = network.device.backend().traits();
  return static_cast<int>(std::clamp<int64_t>(
      traits.batch_bytes / Decoder::bytes_per_window(network), 1, traits.is_host ? 12 : 64));
}

class SampleSource final : public AudioSource {
 public:
  explicit SampleSource(std::span<const float> samples) : rest_(samples) {}

  size_t read(std::span<float> samples) override {
    const size_t count = std::min(samples.size(), rest_.size());
    std::copy_n(rest_.begin(), count, samples.begin());
    rest_ = rest_.subspan(count);
    return count;
  }

 private:
  std::span<const float> rest_;
};

}  // namespace

struct Transcriber::State {
  State(Model model, int batch_size)
      : model(std::move(model)),
        scheduler(this->model.network(), choose_batch_size(this->model.network(), batch_size),
                  tally) {}

  Model model;
  Tally tally;
  Scheduler scheduler;
};

Transcriber::Transcriber(const Model& model, int batch_size)
    : state_(std::make_unique<State>(model, batch_size)) {}

Transcriber::~Transcriber() = default;

Transcript Transcriber::transcribe(AudioSource& audio, const TranscribeOptions& options,
                                   const TranscribeHooks& hooks) {
  validate(options, state_->model);
  Run run(state_->model.network(), state_->scheduler, state_->tally, audio,
          with_defaults_of(state_->model, options), hooks);
  return run.settings().batched ? transcribe_batched(run) : transcribe_sequential(run);
}

Transcript Transcriber::transcribe(std::span<const float> samples, const TranscribeOptions& options,
                                   const TranscribeHooks& hooks) {
  SampleSource audio(samples);
  return transcribe(audio, options, hooks);
}

std::vector<LanguageProbability> Transcriber::detect_language(std::span<const float> samples,
                                                              const TranscribeHooks& hooks) {
  if (!state_->model.is_multilingual()) return {{"en", 1}};
  SampleSource audio(
      samples.first(std::min<size_t>(samples.size(), kWindowFrames * kFrameSamples)));
  Run run(state_->model.network(), state_->scheduler, state_->tally, audio, {}, hooks);
  Recording recording(run, {}, 0, false);
  run.read(Fidelity::reference,
           [&](const AudioOrigin&, int64_t) -> AudioSink& { return recording; });
  if (!recording.log_mel()) recording.finish();  // There were no samples.
  const LanguageScores scores =
      run.wait(run.submit({.mel = recording.log_mel(), .language_only = true})).listening.languages;

  std::vector<LanguageProbability> ranking;
  ranking.reserve(scores.size());
  for (size_t index = 0; index < scores.size(); ++index)
    ranking.push_back({std::string(kLanguages.at(index).code), std::exp(scores[index])});
  std::ranges::sort(ranking, std::greater(), &LanguageProbability::probability);
  return ranking;
}

int Transcriber::batch_size() const { return state_->scheduler.batch_size(); }
TranscriberStats Transcriber::stats() const { return state_->tally.read(); }

}  // namespace melisma
