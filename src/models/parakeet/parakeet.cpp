// NVIDIA's Parakeet TDT as a recogniser: a conformer, and a transducer that also chooses how far to
// move on.
#include "models/parakeet/parakeet.h"

#include <numeric>
#include <utility>

#include "models/family.h"
#include "models/parakeet/encoder.h"
#include "models/parakeet/mel.h"
#include "models/parakeet/stages.h"
#include "models/parakeet/transduction.h"
#include "text/languages.h"

namespace melisma::parakeet {
namespace {

class ParakeetBatch final : public Batch {
 public:
  ParakeetBatch(const Network& network, const BatchSize& size, Tally& tally)
      : Batch(size, tally, network.device.backend().traits()),
        network_(network),
        encoder_(network),
        decoder_(network, size.slots),
        attempts_(size.slots) {}

 private:
  size_t begin_encoding(Jobs queued) override {
    std::vector<EncoderWindow> windows;
    int64_t rows = 0;
    for (const WindowJob* job : queued) {
      const Tensor& power = job->request.features;
      const int64_t positions = positions_of(power.extent(0));
      rows += positions;
      if (rows > encoder_.max_rows()) break;
      windows.push_back(
          {power, job->request.attempt.levels, decoder_.encoded(job->slot, positions)});
    }
    const size_t count = windows.size();
    encoder_.begin(std::move(windows));
    return count;
  }

  bool encode_piece(Jobs /*pass*/) override {
    if (!encoder_.advance()) return false;
    network_.device.synchronize();  // So that its time counts as the encoder's.
    return true;
  }

  void decode(Jobs jobs) override {
    const Tally::Timer timer(tally(), &TranscriberStats::decoder_seconds);
    std::vector<WindowJob*> over = follow_round(jobs);
    for (const WindowJob* job : jobs) {
      if (job->stage == WindowJob::Stage::decoding && !attempts_[job->slot])
        attempts_[job->slot].emplace(network_, decoder_, *job);
    }
    if (const int64_t slots = decoder_.slots_in_use(); slots > 0) {
      tally().add(&TranscriberStats::steps,
                  decoder_.issue_round(padded(slots, size().slots), is_remote()));
    }
    if (!is_remote()) over = follow_round(jobs);
    for (WindowJob* job : over) job->guard([&] { finish(*job); });
  }

  /// Gives the jobs whose searches it ended.
  std::vector<WindowJob*> follow_round(Jobs jobs) {
    const int64_t steps = decoder_.fetch_round();
    std::vector<WindowJob*> over;
    for (WindowJob* job : jobs) {
      std::optional<Transduction>& attempt = attempts_[job->slot];
      job->guard([&] {
        for (int64_t step = 0; attempt && step < steps; ++step) {
          if (!attempt->follow(step)) continue;
          decoder_.stop(job->slot);
          return over.push_back(job);
        }
      });
    }
    return over;
  }

  void finish(WindowJob& job) {
    conclude(job, [&job, &tally = tally(),
                   attempt = *std::exchange(attempts_[job.slot], std::nullopt)]() mutable {
      std::move(attempt).conclude(job.result);
      tally.add(&TranscriberStats::tokens, std::ssize(job.result.hypothesis.tokens));
    });
  }

  void vacate(int64_t slot) noexcept override {
    attempts_[slot].reset();
    decoder_.stop(slot);
  }

  const Network& network_;
  Encoder encoder_;
  Decoder decoder_;
  std::vector<std::optional<Transduction>> attempts_;  // By slot.
};

/// No file says which it knows. Those with version 3's vocabulary are taken to know its languages,
/// and any other may be given any.
std::vector<int> languages_of(const Pieces& pieces) {
  std::vector<int> languages;
  if (pieces.text_tokens() == 8192 && pieces.bytes_of(8191) == "Œ") {
    for (const char* code :
         {"bg", "cs", "da", "de", "el", "en", "es", "et", "fi", "fr", "hr", "hu", "it",
          "lt", "lv", "mt", "nl", "pl", "pt", "ro", "ru", "sk", "sl", "sv", "uk"}) {
      languages.push_back(*find_language(code));
    }
    std::ranges::sort(languages);
  } else {
    languages.resize(kLanguages.size());
    std::iota(languages.begin(), languages.end(), 0);
  }
  return languages;
}

class Parakeet final : public Recogniser {
 public:
  Parakeet(const Source& source, Network network)
      : Recogniser(source),
        network_(std::move(network)),
        abilities_{.languages = languages_of(network_.pieces),
                   .longest_window = kWindowFrames,
                   .tokens = static_cast<int>(network_.config.tokens),
                   .hotword_tokens = 4096,
                   .keeps_pace = true} {}

  const Abilities& abilities() const override { return abilities_; }
  const Vocabulary& vocabulary() const override { return network_.pieces; }
  int64_t bytes_per_window(int /*hypotheses*/) const override {
    return Decoder::bytes_per_slot(network_);
  }
  std::unique_ptr<Features> make_features() const override {
    return std::make_unique<MelPower>(network_);
  }

  std::unique_ptr<Batch> make_batch(const BatchSize& size, Tally& tally) const override {
    return std::make_unique<ParakeetBatch>(network_, size, tally);
  }

  void time_stages(bench::StageTable& table) const override {
    parakeet::time_stages(network_, table);
  }

 private:
  Network network_;
  Abilities abilities_;
};

}  // namespace

std::unique_ptr<Recogniser> make_recogniser(const Recogniser::Source& source, Network network) {
  return std::make_unique<Parakeet>(source, std::move(network));
}

ModelFamily family() {
  return {
      .claims = is_parakeet,
      .load =
          [](const Recogniser::Source& source) { return make_recogniser(source, Network(source)); },
      .short_names = {{"parakeet", "nvidia/parakeet-tdt-0.6b-v3"}},
      .check_config = [](const ModelFile& config) { read_config(config); },
      .optional_files = {kProcessorFile, kPreprocessorFile}};
}

}  // namespace melisma::parakeet
