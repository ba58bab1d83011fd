#include "bench/stages.h"

#include <fmt/format.h>

#include <ostream>

#include "bench/ceilings.h"
#include "bench/timing.h"
#include "models/voice_detector.h"
#include "models/whisper/bench/costs.h"
#include "models/whisper/decoder.h"
#include "models/whisper/encoder.h"
#include "models/whisper/log_mel.h"
#include "models/whisper/whisper.h"

namespace melisma::bench {
namespace {

using namespace whisper;

constexpr double kSeconds = 1;  // Spent on each stage.
constexpr int64_t kBatch = 12;
constexpr int64_t kPosition = 50;  // Halfway through a typical window's tokens.
constexpr int64_t kShortFrames = 800;
/// The f32 operations of an exponential, with its share of a softmax or a GELU.
constexpr double kExponential = 24;

class Stages {
 public:
  Stages(const Network& network, const Ceilings& ceilings, std::ostream& report)
      : network_(network), shape_(network.shape), ceilings_(ceilings), report_(report) {}

  void line(std::string_view stage, double floor, std::string_view bound,
            const std::function<void()>& issue) const {
    const double seconds = best_seconds(network_.device, issue, kSeconds);
    report_ << fmt::format("{:36} {:9.2f} {:9.2f} {:>10} {:10.2f}\n", stage, seconds * 1e3,
                           floor * 1e3, bound, seconds / floor)
            << std::flush;
  }

  void front_end() const {
    const std::vector<float> samples =
        random_tensor(network_.device, {kWindowFrames * kFrameSamples}).to_floats();
    // Silero takes 350,000 multiply-adds a step, and 2.5 n log2 n operations are a real FFT.
    const double steps = static_cast<double>(samples.size()) / VoiceDetector::kStep;
    const double one_core = measure_ceilings(Device::open("cpu", {.threads = 1})).f32_operations;
    line("voice detection, 30 s, one core", steps * (2 * 350e3 + 4 * 2.5 * 256 * 8) / one_core,
         "arithmetic", [&] {
           std::vector<float> probabilities;
           VoiceDetector().push(samples, probabilities);
         });
    line("log-mel, 30 s",
         kWindowFrames * (2.5 * 400 * 8.6 + 1400 + shape_.mels * kExponential) /
             ceilings_.f32_operations,
         "arithmetic", [&] {
           LogMel log_mel(network_.device, shape_.mels);
           log_mel.push(samples);
           log_mel.finish_recording(0, 0);
         });
  }

  void encoder() {
    Encoder encoder(network_);
    const Tensor log_mel = random_tensor(network_.device, {kWindowFrames, shape_.mels});
    for (const EncoderWindow& window :
         {EncoderWindow{log_mel.slice(0, 0, kShortFrames), true}, {log_mel}}) {
      line(window.fold_padding ? "encoder, 8 s folded" : "encoder, 30 s",
           encoder_floor(window.rows()), "arithmetic", [&] {
             encoder.begin({window});
             while (!encoder.advance(decoder_.memories())) continue;
           });
    }
    const Tensor qkv =
        random_tensor(network_.device, {4, kWindowPositions, network_.heads(), kHeadSize},
                      network_.activation_type);
    line("  of which attention", attention_floor(kWindowPositions), "arithmetic", [&] {
      for (int layer = 0; layer < shape_.encoder_layers; ++layer) {
        ops::attention(qkv.select(0, 0), qkv.select(0, 1), qkv.select(0, 2), qkv.select(0, 3),
                       {.precision = network_.precision});
      }
    });
    for (const ops::AttentionMemory& memory : decoder_.memories()) {
      for (int64_t slot = 0; slot < kBatch; ++slot)
        ops::store_memory(qkv.select(0, 1), qkv.select(0, 2), {}, memory, slot);
    }
  }

  void decoder() {
    std::vector<ops::SearchRow> rows;
    for (int32_t sequence = 0; sequence < kBatch; ++sequence) {
      decoder_.share_start(sequence, sequence, 0);
      rows.clear();
      for (int32_t position = 0; position < kPosition; ++position)
        rows.push_back(decoder_.row_for(position, position, sequence, sequence));
      decoder_.forward(decoder_.upload(rows));
    }
    for (const int64_t batch : {int64_t{1}, kBatch}) {
      rows.clear();
      for (int32_t sequence = 0; sequence < batch; ++sequence)
        rows.push_back(decoder_.row_for(0, kPosition, sequence, sequence));
      const Tensor table = decoder_.upload(rows);
      // Arithmetic on the weights and reading the caches take turns, so their times add.
      const double weights = decoder_weights(shape_);
      // In an int8 model a token's keys and values are still f16, so they count twice.
      const double caches = batch * cached_values(shape_, is_int8() ? 2 * kPosition : kPosition);
      const double floor =
          std::max(reading(weights), 2 * batch * weights / peak()) + reading(caches);
      line(fmt::format("decoder step, batch of {}", batch), floor, "reading",
           [&] { decoder_.logits(decoder_.forward(table)); });
    }
  }

 private:
  bool is_int8() const { return network_.precision == ops::Precision::int8; }
  double peak() const { return is_int8() ? ceilings_.int8_operations : ceilings_.f32_operations; }
  double reading(double values) const {
    return values *
           (is_int8()                                   ? 1
            : network_.precision == ops::Precision::f16 ? 2
                                                        : 4) /
           ceilings_.read_bytes;
  }

  double attention_floor(double rows) const {
    return attention_scores(shape_, rows) *
           (4 * kHeadSize / peak() + kExponential / ceilings_.f32_operations);
  }

  double encoder_floor(double rows) const {
    const double width = shape_.width;
    const double gelus = 3 * width + shape_.encoder_layers * shape_.encoder_hidden;
    const double first_convolution = 2 * 3 * width * shape_.mels;
    return attention_floor(rows) +
           rows * (2 * encoder_weights(shape_) / peak() +
                   (2 * first_convolution + gelus * kExponential) / ceilings_.f32_operations);
  }

  const Network& network_;
  const ModelShape& shape_;
  Ceilings ceilings_;
  std::ostream& report_;
  Decoder decoder_{network_, kBatch, kBatch};
};

/// The weights' files, which are the only large ones.
double stored_bytes(const std::filesystem::path& model) {
  if (!std::filesystem::is_directory(model))
    return static_cast<double>(std::filesystem::file_size(model));
  double bytes = 0;
  for (const auto& entry : std::filesystem::directory_iterator(model)) {
    if (entry.path().extension() == ".safetensors") bytes += static_cast<double>(entry.file_size());
  }
  return bytes;
}

}  // namespace

void bench_stages(const std::filesystem::path& model, const Device& device,
                  std::optional<ops::Precision> precision, std::ostream& report) {
  const Model loaded = Model::load(model, device, precision);
  const Ceilings ceilings = measure_ceilings(device);
  report << fmt::format("{}: {}\n{}\n\n{:36} {:>9} {:>9} {:>10} {:>10}\n", device.info().name,
                        device.info().description, to_string(ceilings), "stage", "time, ms",
                        "floor, ms", "bound", "time/floor");
  Stages stages(network_of(loaded), ceilings, report);
  stages.line("model load", stored_bytes(model) / ceilings.read_bytes, "reading",
              [&] { Model::load(model, device, precision); });
  stages.front_end();
  stages.encoder();
  stages.decoder();
}

}  // namespace melisma::bench
