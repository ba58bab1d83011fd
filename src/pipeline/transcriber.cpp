#include "melisma/transcriber.h"

#include <algorithm>

#include "core/fail.h"
#include "melisma/stream.h"
#include "options/validate.h"
#include "pipeline/recording.h"
#include "text/languages.h"

namespace melisma {
namespace {

using namespace std::chrono_literals;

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

/// Pushes a source through a stream, and hands the events to hooks, also while the source stalls.
class SourceFeeder {
 public:
  SourceFeeder(AudioSource& audio, Stream stream, const TranscribeHooks& hooks)
      : audio_(audio), stream_(std::move(stream)), hooks_(hooks) {
    audio_.on_stall([this] { deliver(0ms); });
  }
  SourceFeeder(const SourceFeeder&) = delete;
  ~SourceFeeder() { audio_.on_stall({}); }

  Transcript transcribe(Fidelity fidelity, Tally& tally) {
    while (true) {
      deliver(0ms);
      if (!stream_.wait_for_room(kPollTime)) continue;
      AudioBlock block;
      {
        const Tally::Timer timer(tally, &TranscriberStats::reading_seconds);
        if (!audio_.read_block(block, fidelity)) break;
      }
      stream_.push(std::move(block));
    }
    stream_.finish();
    while (!transcript_) deliver(kPollTime);
    return std::move(*transcript_);
  }

 private:
  /// Events, until none has come for so long.
  void deliver(std::chrono::milliseconds patience) {
    using Kind = StreamEvent::Kind;
    while (!transcript_) {
      throw_if_set(hooks_.cancel);
      std::optional<StreamEvent> event = stream_.take(patience);
      if (!event) return;
      if (event->kind == Kind::segment && hooks_.on_segment) hooks_.on_segment(event->segment);
      if (event->kind == Kind::warning && hooks_.on_warning) hooks_.on_warning(event->warning);
      if (event->kind == Kind::progress && hooks_.on_progress) hooks_.on_progress(event->seconds);
      if (event->kind == Kind::end) transcript_ = std::move(event->transcript);
    }
  }

  AudioSource& audio_;
  Stream stream_;
  const TranscribeHooks& hooks_;
  std::optional<Transcript> transcript_;
};

}  // namespace

Transcriber::Transcriber(const Model& model, int batch_size, SpeakerSource speakers)
    : engine_(std::make_shared<Engine>(model, batch_size, std::move(speakers))) {}

Transcriber::~Transcriber() = default;

Transcript Transcriber::transcribe(AudioSource& audio, const TranscribeOptions& options,
                                   const TranscribeHooks& hooks) {
  return SourceFeeder(audio, Stream(*this, options), hooks)
      .transcribe(mode_of(options) == Mode::sequential ? Fidelity::reference : Fidelity::exact,
                  engine_->tally);
}

Transcript Transcriber::transcribe(std::span<const float> samples, const TranscribeOptions& options,
                                   const TranscribeHooks& hooks) {
  SampleSource audio(samples);
  return transcribe(audio, options, hooks);
}

std::vector<LanguageProbability> Transcriber::detect_language(std::span<const float> samples,
                                                              const TranscribeHooks& hooks) {
  const Abilities& abilities = engine_->model.recogniser().abilities();
  if (abilities.languages.size() == 1) return {{engine_->model.languages()[0], 1}};
  if (!abilities.listens) fail(ErrorKind::invalid_argument, "this model cannot tell the language");
  samples =
      samples.first(std::min<size_t>(samples.size(), abilities.longest_window * kFrameSamples));
  require_sound(samples, 0);

  StreamContext context(*engine_, {.languages = {"auto"}}, hooks);
  Recording recording(context, {}, 0, false);
  recording.push(samples);
  recording.finish();
  const LanguageScores scores =
      context.wait(context.submit({.features = recording.features(), .language_only = true}))
          .listening.languages;

  std::vector<LanguageProbability> ranking;
  ranking.reserve(abilities.languages.size());
  for (const int index : abilities.languages)
    ranking.push_back({std::string(kLanguages.at(index).code), std::exp(scores[index])});
  std::ranges::sort(ranking, std::greater(), &LanguageProbability::probability);
  return ranking;
}

void Transcriber::load_speaker_models() { engine_->speaker_models.networks(nullptr); }
int Transcriber::batch_size() const { return engine_->scheduler.batch_size(); }
TranscriberStats Transcriber::stats() const { return engine_->tally.read(); }

std::vector<SpeechRegion> find_speech(std::span<const float> samples, const VadOptions& options,
                                      const TranscribeHooks& hooks) {
  constexpr size_t kPieceSamples = 10 * kSampleRate;  // Between looks at the cancel flag.
  validate({.vad_options = options});
  require_sound(samples, 0);
  VoiceDetector detector;
  std::vector<float> probabilities;
  for (size_t at = 0; at < samples.size(); at += kPieceSamples) {
    throw_if_set(hooks.cancel);
    detector.push(samples.subspan(at, std::min(kPieceSamples, samples.size() - at)), probabilities);
  }
  detector.finish(probabilities);
  SpeechRegionFinder finder(options);
  std::vector<SpeechRegion> regions;
  finder.push(probabilities, regions);
  finder.finish(std::ssize(samples), regions);
  return regions;
}

}  // namespace melisma
