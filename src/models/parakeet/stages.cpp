#include "models/parakeet/stages.h"

#include <fmt/format.h>

#include "models/parakeet/decoder.h"
#include "models/parakeet/encoder.h"
#include "models/parakeet/mel.h"

namespace melisma::parakeet {
namespace {

constexpr int64_t kTimedBatch = 12;
constexpr int64_t kClipFrames = 8 * kFramesPerSecond;

class StageTimes {
 public:
  StageTimes(const Network& network, bench::StageTable& table)
      : network_(network), config_(network.config), table_(table) {}

  void time_features() const {
    const std::vector<float> samples = table_.random({kWindowFrames * kFrameSamples}).to_floats();
    table_.line(fmt::format("mel, {} s", kWindowFrames / kFramesPerSecond),
                table_.mel_seconds(kWindowFrames, config_.features.nfft, config_.mels),
                "arithmetic", [&] {
                  MelPower mel(network_);
                  mel.push(samples);
                  const Tensor power = mel.finish_excerpt();
                  standardise_mel(power, {}, power);
                });
  }

  void time_encoder() {
    const Tensor power = table_.random({kWindowFrames, config_.mels});
    ops::multiply(power, power, power);
    const int64_t clips = std::min(kTimedBatch, encoder_.max_rows() / positions_of(kClipFrames));
    time_pass(power.slice(0, 0, kClipFrames), 1);
    time_pass(power.slice(0, 0, kClipFrames), clips);
    time_pass(power, 1);

    const Tensor stream =
        table_.random({kWindowPositions, config_.width}, network_.activation_type);
    table_.line("  of which subsampling", subsampling_floor(kWindowPositions), "arithmetic", [&] {
      encoder_.subsample({power, {}, {}}, stream);
    });
    const Tensor qkv =
        table_.random({4, kWindowPositions, config_.heads, config_.width / config_.heads},
                      network_.activation_type);
    table_.line("  of which attention", attention_floor(kWindowPositions), "arithmetic", [&] {
      for (const ConformerBlock& block : network_.blocks) {
        ops::relative_attention(qkv.select(0, 0), qkv.select(0, 1), qkv.select(0, 2),
                                block.positions, qkv.select(0, 3),
                                {.precision = network_.precision});
      }
    });
  }

  void time_decoder() {
    const double width = config_.decoder_width;
    const double weights = width * (config_.decoder_layers * 8 * width + width + config_.tokens);
    for (int64_t slot = 0; slot < kTimedBatch; ++slot) {
      const Tensor encoded = decoder_.encoded(slot, kWindowPositions);
      ops::copy(table_.random(encoded.shape()), encoded);
    }
    for (const int64_t batch : {int64_t{1}, kTimedBatch}) {
      for (int64_t slot = 0; slot < batch; ++slot) decoder_.start(slot, kWindowPositions);
      const double reading = table_.reading_seconds(weights);
      const double arithmetic = table_.product_seconds(batch * weights);
      table_.line(fmt::format("decoder step, batch of {}", batch), std::max(reading, arithmetic),
                  reading > arithmetic ? "reading" : "arithmetic", [&] {
                    decoder_.issue_round(batch, false);
                    decoder_.fetch_round();
                    for (int64_t slot = 0; slot < batch; ++slot) {
                      const ops::TransducerRow search = decoder_.search(slot, 0);
                      if (search.position >= search.end) decoder_.start(slot, kWindowPositions);
                    }
                  });
    }
  }

 private:
  void time_pass(const Tensor& power, int64_t count) {
    const int64_t rows = positions_of(power.extent(0));
    std::vector<EncoderWindow> windows;
    for (int64_t slot = 0; slot < count; ++slot)
      windows.push_back({power, {}, decoder_.encoded(slot, rows)});
    const double arithmetic = count * encoder_floor(rows);
    const double reading = table_.reading_seconds(block_weights());
    table_.line(fmt::format("encoder, {}{} s", count > 1 ? fmt::format("{} times ", count) : "",
                            power.extent(0) / kFramesPerSecond),
                std::max(arithmetic, reading), reading > arithmetic ? "reading" : "arithmetic",
                [&] {
                  encoder_.begin(windows);
                  while (!encoder_.advance()) continue;
                });
  }

  /// What each position is multiplied by after it is subsampled.
  double block_weights() const {
    const double width = config_.width;
    return width * (config_.layers * (4 * config_.hidden + 7 * width) + config_.decoder_width);
  }

  double subsampling_floor(double rows) const {
    // A position is this many pixels after the last halving, and four times as many after each
    // other.
    const double pixels = rows * config_.mels / kFramesPerPosition;
    const double channels = config_.channels;
    return table_.f32_seconds(pixels * (16 + 4 + 1) * channels * 2 * 9) +
           table_.product_seconds(pixels * channels * ((4 + 1) * channels + config_.width));
  }

  /// Each score has three products: with a key, a position key and a value.
  double attention_floor(double rows) const {
    const double scores = rows * rows * config_.layers;
    return table_.product_seconds(scores * 3 * config_.width) +
           table_.f32_seconds(scores * config_.heads * bench::kExponential);
  }

  double encoder_floor(double rows) const {
    const double sigmoids = 2 * config_.hidden + 2 * config_.width;
    return subsampling_floor(rows) + attention_floor(rows) +
           table_.product_seconds(rows * block_weights()) +
           table_.f32_seconds(rows * config_.layers *
                              (sigmoids * bench::kExponential + 2 * config_.taps * config_.width));
  }

  const Network& network_;
  const Config& config_;
  bench::StageTable& table_;
  Encoder encoder_{network_};
  Decoder decoder_{network_, kTimedBatch};
};

}  // namespace

void time_stages(const Network& network, bench::StageTable& table) {
  StageTimes times(network, table);
  times.time_features();
  times.time_encoder();
  times.time_decoder();
}

}  // namespace melisma::parakeet
