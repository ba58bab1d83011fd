#include "shapes.h"

#include <chrono>

#include "bench/ceilings.h"
#include "bench/timing.h"
#include "core/fail.h"
#include "models/whisper/costs.h"
#include "models/whisper/log_mel.h"
#include "pipeline/scheduler.h"
#include "random_models.h"
#include "support/random_model.h"

namespace melisma::report {
namespace {

using namespace whisper;

/// What 30 s of speech usually takes.
constexpr int kTokens = 100;

/// Seconds from the samples of whole windows to their tokens and times.
double run_windows(const Recogniser& model, Scheduler& scheduler, int windows) {
  const TranscribeOptions options{
      .languages = {"en"},
      .temperatures = {0},
      .max_window_tokens = kTokens,
      .compression_ratio_threshold = {},
      .logprob_threshold = {},
      .no_speech_threshold = {},
      .suppress_tokens = {model.vocabulary().text_tokens()}};  // The end token.
  const auto transcription = std::make_shared<Transcription>(
      DecodeSettings(options, model.abilities()), model.vocabulary());
  const std::vector<float> samples = test::synthetic_waveform(kWindowFrames * kFrameSamples);

  const auto start = std::chrono::steady_clock::now();
  std::vector<std::future<WindowResult>> results;
  for (int window = 0; window < windows; ++window) {
    const std::unique_ptr<Features> log_mel = model.make_features();
    log_mel->push(samples);
    results.push_back(scheduler.submit(
        {transcription, log_mel->finish_recording(0, 0), 0, {.language = LanguageChoice()}}));
  }
  for (std::future<WindowResult>& result : results) {
    const size_t tokens = result.get().hypothesis.tokens.size();
    if (tokens != kTokens) fail(ErrorKind::model, "a window ended after {} tokens", tokens);
  }
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

void time_shape(const Device& device, std::string_view name, std::span<const int> batches) {
  const ModelShape shape = whisper_shape(name);
  const auto model = random_recogniser(name, device);
  const double product_rate = bench::linear_rate(device, ops::Precision::f16);
  const double read_rate = bench::read_bandwidth(device, bench::kUncachedBytes);
  fmt::print(
      "{}, {} tokens a window; ceilings from f16 products at {:.4g} TFLOP/s and reading at "
      "{:.4g} TB/s\n{:>6} {:>12} {:>12} {:>12} {:>12} {:>12}\n",
      name, kTokens, product_rate / 1e12, read_rate / 1e12, "batch", "encoder, ms", "step, ms",
      "window, ms", "x real time", "ceiling");
  for (const int asked : batches) {
    Tally tally;
    Scheduler scheduler(*model, asked, tally);
    run_windows(*model, scheduler, asked);  // Allocates the caches and records the steps.
    const TranscriberStats before = tally.read();
    const int batch = scheduler.batch_size();
    const int windows = 3 * batch;
    const double window_seconds = run_windows(*model, scheduler, windows) / windows;
    const TranscriberStats after = tally.read();

    const double encoder_operations = 2 * kWindowPositions * encoder_weights(shape) +
                                      4 * kHeadSize * attention_scores(shape, kWindowPositions);
    const double step_bytes =
        2 * (decoder_weights(shape) + batch * cached_values(shape, kTokens / 2));
    const double floor =
        encoder_operations / product_rate + kTokens * step_bytes / read_rate / batch;
    constexpr double kWindowSeconds = 30;
    fmt::print(
        "{:6} {:12.2f} {:12.3f} {:12.2f} {:12.1f} {:12.1f}\n", batch,
        1e3 * (after.encoder_seconds - before.encoder_seconds) / windows,
        1e3 * (after.decoder_seconds - before.decoder_seconds) / (after.steps - before.steps),
        1e3 * window_seconds, kWindowSeconds / window_seconds, kWindowSeconds / floor);
  }
}

}  // namespace melisma::report
