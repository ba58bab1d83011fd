#include "models/whisper/stages.h"

#include <fmt/format.h>

#include "models/whisper/costs.h"
#include "models/whisper/decoder.h"
#include "models/whisper/encoder.h"
#include "models/whisper/log_mel.h"

namespace melisma::whisper {
namespace {

constexpr int64_t kBatch = 12;
constexpr int64_t kPosition = 50;  // Halfway through a typical window's tokens.
constexpr int64_t kShortFrames = 800;

class Stages {
 public:
  Stages(const Network& network, bench::StageTable& table)
      : network_(network), shape_(network.shape), table_(table) {}

  void front_end() const {
    const std::vector<float> samples = table_.random({kWindowFrames * kFrameSamples}).to_floats();
    table_.line("log-mel, 30 s", table_.mel_seconds(kWindowFrames, 400, shape_.mels), "arithmetic",
                [&] {
                  LogMel log_mel(network_.device, shape_.mels);
                  log_mel.push(samples);
                  log_mel.finish_recording(0, 0);
                });
  }

  void encoder() {
    Encoder encoder(network_);
    const Tensor log_mel = table_.random({kWindowFrames, shape_.mels});
    for (const EncoderWindow& window :
         {EncoderWindow{log_mel.slice(0, 0, kShortFrames), {true}}, {log_mel}}) {
      table_.line(window.shortcuts.fold_padding ? "encoder, 8 s folded" : "encoder, 30 s",
                  encoder_floor(window.rows()), "arithmetic", [&] {
                    encoder.begin({window});
                    while (!encoder.advance(decoder_.memories())) continue;
                  });
    }
    const Tensor qkv =
        table_.random({4, kWindowPositions, network_.heads(), kHeadSize}, network_.activation_type);
    table_.line("  of which attention", attention_floor(kWindowPositions), "arithmetic", [&] {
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
      const double caches =
          batch * cached_values(shape_, table_.is_int8() ? 2 * kPosition : kPosition);
      const double floor =
          std::max(table_.reading_seconds(weights), table_.product_seconds(batch * weights)) +
          table_.reading_seconds(caches);
      table_.line(fmt::format("decoder step, batch of {}", batch), floor, "reading",
                  [&] { decoder_.logits(decoder_.forward(table)); });
    }
  }

 private:
  double attention_floor(double rows) const {
    return attention_scores(shape_, rows) *
           (table_.product_seconds(2 * kHeadSize) + table_.f32_seconds(bench::kExponential));
  }

  double encoder_floor(double rows) const {
    const double width = shape_.width;
    const double gelus = 3 * width + shape_.encoder_layers * shape_.encoder_hidden;
    const double first_convolution = 2 * 3 * width * shape_.mels;
    return attention_floor(rows) +
           rows * (table_.product_seconds(encoder_weights(shape_)) +
                   table_.f32_seconds(2 * first_convolution + gelus * bench::kExponential));
  }

  const Network& network_;
  const ModelShape& shape_;
  bench::StageTable& table_;
  Decoder decoder_{network_, kBatch, kBatch};
};

}  // namespace

void time_stages(const Network& network, bench::StageTable& table) {
  Stages stages(network, table);
  stages.front_end();
  stages.encoder();
  stages.decoder();
}

}  // namespace melisma::whisper
