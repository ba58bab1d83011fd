#include "models/whisper/whisper.h"

#include <cmath>
#include <numeric>

#include "models/family.h"
#include "models/whisper/batch.h"
#include "models/whisper/costs.h"
#include "models/whisper/reference_reader.h"
#include "models/whisper/stages.h"
#include "models/whisper/stock_models.h"

namespace melisma::whisper {
namespace {

std::string why_no_translation(const Network& network, const Speciality& speciality) {
  if (!network.tokenizer.special().multilingual)
    return "this model knows only English, so it cannot translate";
  // Their decoders were cut down and trained again on transcripts alone; they ignore the task.
  if (network.shape.decoder_layers < network.shape.encoder_layers && !speciality.translation)
    return "turbo and distilled models were not trained to translate";
  return {};
}

Abilities abilities_of(const Network& network, const Checkpoint& checkpoint) {
  const SpecialTokens& special = network.tokenizer.special();
  std::vector<int> languages(special.multilingual ? special.language_count : 1);
  std::iota(languages.begin(), languages.end(), 0);  // kLanguages is in the order of their tokens.
  return {.languages = std::move(languages),
          .default_language = checkpoint.speciality().language,
          .longest_window = kWindowFrames,
          .tokens = network.shape.vocabulary,
          .listens = true,
          .why_no_translation = why_no_translation(network, checkpoint.speciality()),
          // Half of the decoder's positions, less one for the token that introduces the prompt.
          .prompt_tokens = 223,
          .prefix_tokens = 200,  // It leaves room for 20 after the longest prompt.
          .searches = true,
          .forces = true,
          .reads_sequentially = true,
          .longest_folded = EncoderWindow::longest_folded(),
          .thins = true,
          .harmless_shortcuts = checkpoint.harmless_shortcuts()};
}

class Whisper final : public Recogniser {
 public:
  Whisper(const Source& source, const Checkpoint& checkpoint)
      : Recogniser(source),
        network_(checkpoint, source.path.string(), source.device, source.precision, source.cache),
        abilities_(abilities_of(network_, checkpoint)) {}

  const Abilities& abilities() const override { return abilities_; }
  const Vocabulary& vocabulary() const override { return network_.tokenizer; }
  int64_t bytes_per_window(int hypotheses) const override {
    return Decoder::cache_bytes(network_, 1, hypotheses);
  }
  /// The weights are then a fifth of what a step reads.
  int saturating_windows() const override {
    const double weight_bytes =
        decoder_weights(network_.shape) * (network_.precision == ops::Precision::f32 ? 4 : 2);
    return static_cast<int>(
        std::ceil(4 * weight_bytes / static_cast<double>(Decoder::cache_bytes(network_, 1, 0))));
  }

  std::unique_ptr<Features> make_features() const override {
    return std::make_unique<LogMel>(network_.device, network_.shape.mels);
  }

  std::unique_ptr<Batch> make_batch(const BatchSize& size, Tally& tally) const override {
    return std::make_unique<WhisperBatch>(network_, size, tally);
  }

  std::unique_ptr<SequentialReader> make_sequential_reader(const TranscribeOptions& options,
                                                           int64_t frames) const override {
    return std::make_unique<ReferenceReader>(network_.tokenizer, options, frames);
  }

  void time_stages(bench::StageTable& table) const override {
    whisper::time_stages(network_, table);
  }

 private:
  Network network_;
  Abilities abilities_;
};

std::unique_ptr<Recogniser> load(const Recogniser::Source& source) {
  return std::make_unique<Whisper>(source, *Checkpoint::open(source.path));
}

}  // namespace

std::unique_ptr<Recogniser> make_recogniser(const Recogniser::Source& source,
                                            const Checkpoint& checkpoint) {
  return std::make_unique<Whisper>(source, checkpoint);
}

ModelFamily family() {
  return {.load = load,
          .short_names = stock_names(),
          .original_of = original_of_conversion,
          .check_config = check_config,
          .optional_files = {kGenerationFile},
          .vocabulary_lenders = stock_vocabulary_lenders};
}

}  // namespace melisma::whisper
