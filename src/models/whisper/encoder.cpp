#include "models/whisper/encoder.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/arithmetic.h"
#include "core/backend.h"

namespace melisma::whisper {
namespace {

// Cutting a short window's padding off wrecks the transcript, since the model expects that much
// attention to land on it. Folding keeps the weight and drops the work: past a margin, one position
// stands for a run of them, with the logarithm of the run's length added to its score as a key.
constexpr int64_t kFoldMargin = 50;
constexpr int64_t kFoldRun = 8;

int64_t unfolded_positions(const EncoderWindow& window) {
  if (!window.fold_padding) return kWindowPositions;
  return std::min(kWindowPositions,
                  divide_up(window.mel.extent(0), kFramesPerPosition) + kFoldMargin);
}

void append_positions(const EncoderWindow& window, std::vector<int32_t>& positions,
                      std::vector<float>& biases) {
  const int64_t unfolded = unfolded_positions(window);
  for (int64_t first = 0; first < kWindowPositions;) {
    const int64_t run = first < unfolded ? 1 : std::min(kFoldRun, kWindowPositions - first);
    positions.push_back(static_cast<int32_t>(first + run / 2));
    biases.push_back(std::log(static_cast<float>(run)));
    first += run;
  }
}

}  // namespace

int64_t EncoderWindow::longest_folded() {
  return (kWindowPositions - kFoldMargin - 2) * kFramesPerPosition;  // A run of one is no change.
}

int64_t EncoderWindow::rows() const {
  const int64_t unfolded = unfolded_positions(*this);
  return unfolded + divide_up(kWindowPositions - unfolded, kFoldRun);
}

Encoder::Encoder(const Network& network)
    : network_(network),
      activations_(network.make_activations(
          std::max(kWindowPositions, network.device.backend().traits().saturating_rows),
          network.shape.encoder_hidden)),
      padded_mel_(Tensor::empty(network.device, {kWindowFrames, network.shape.mels})),
      positions_(Tensor::empty(network.device, {max_rows()}, DType::i32)),
      key_biases_(Tensor::empty(network.device, {max_rows()})),
      stretch_pairs_(Tensor::empty(network.device, {kStretchKeys, 2 * network.shape.width},
                                   network.activation_type)) {}

// The convolutions give the same for every position of padding, so a folded window's are those of
// a shorter one.
void Encoder::add_convolutions(const EncoderWindow& window, const Tensor& stream) {
  const int64_t frames = stream.extent(0) * kFramesPerPosition;
  const Tensor log_mel = padded_mel_.slice(0, 0, window.mel.extent(0));
  window.levels.empty() ? ops::copy(window.mel, log_mel)
                        : normalise_mel(window.mel, window.levels, log_mel);
  ops::fill(0, padded_mel_.slice(0, log_mel.extent(0), frames));

  const Tensor hidden = activations_.wide({frames, network_.shape.width});
  network_.first_convolution.apply(padded_mel_.slice(0, 0, frames), hidden, ops::Activation::gelu);
  network_.second_convolution.apply(hidden, stream, ops::Activation::gelu, stream);
}

// The encoder makes a few positions of each window into rows of very small norm, on which the
// decoder rests the attention that it does not need. A stretch without one of them is named the
// wrong language a third of the time, so each is given the window's smallest.
std::vector<Tensor> Encoder::rows_of_stretches(const Tensor& output) {
  std::vector<Tensor> stretches;
  int64_t first = 0;
  for (const EncoderWindow& window : windows_) {
    const Tensor rows = output.slice(0, first, first + window.rows());
    if (!window.stretches.empty()) {
      const Tensor squares = Tensor::empty(network_.device, {window.rows(), 1, 1});
      ops::matmul(rows.unsqueeze(1), rows.unsqueeze(2), squares);
      const std::vector<float> norms = squares.to_floats();
      const int64_t resting = std::ranges::min_element(norms) - norms.begin();
      for (const FrameRange& frames : window.stretches) {
        const int64_t begin = frames.begin / kFramesPerPosition;
        const int64_t length = divide_up(frames.end, kFramesPerPosition) - begin;
        const int64_t count = std::min(length, kStretchKeys - 1);
        std::vector<int32_t> keys = {static_cast<int32_t>(first + resting)};
        for (int64_t key = 0; key < count; ++key)
          keys.push_back(static_cast<int32_t>(first + begin + key * length / count));
        stretches.push_back(Tensor::from(network_.device, {count + 1}, keys));
      }
    }
    first += window.rows();
  }
  return stretches;
}

Tensor Encoder::rows_of(size_t window, const Tensor& all) const {
  const auto before = std::span(lengths_).first(window);
  const int64_t first = std::reduce(before.begin(), before.end());
  return all.slice(0, first, first + lengths_[window]);
}

void Encoder::begin(std::vector<EncoderWindow> windows) {
  windows_ = std::move(windows);
  lengths_.clear();
  for (const EncoderWindow& window : windows_) lengths_.push_back(window.rows());
  rows_ = std::reduce(lengths_.begin(), lengths_.end());
  pieces_done_ = 0;
}

void Encoder::embed() {
  std::vector<int32_t> positions;
  std::vector<float> biases;
  for (const EncoderWindow& window : windows_) append_positions(window, positions, biases);
  key_biases_.slice(0, 0, rows_).upload(std::as_bytes(std::span(biases)));
  positions_.slice(0, 0, rows_).upload(std::as_bytes(std::span(positions)));

  const Tensor stream = activations_.first(rows_).stream;
  ops::embedding(network_.audio_positions, positions_.slice(0, 0, rows_), stream);
  for (size_t i = 0; i < windows_.size(); ++i) add_convolutions(windows_[i], rows_of(i, stream));
}

void Encoder::add_block(const EncoderBlock& block) {
  const nn::Activations x = activations_.first(rows_);
  const Tensor qkv = by_head(x.project(block.attention.norm, block.attention.query_key_value)
                                 .split(1, network_.shape.width));
  ops::attention(qkv.select(1, 0), qkv.select(1, 1), qkv.select(1, 2), by_head(x.narrow),
                 {.lengths = lengths_,
                  .key_bias = key_biases_.slice(0, 0, rows_),
                  .precision = network_.precision});
  block.attention.out.add_to(x.narrow, x.stream);
  x.add(block.mlp);
}

void Encoder::store(std::span<const ops::AttentionMemory> memories,
                    std::span<const ops::AttentionMemory> stretch_memories) {
  const int64_t width = network_.shape.width;
  const nn::Activations x = activations_.first(rows_);
  network_.encoder_norm.apply(x.stream, x.narrow);

  const std::vector<Tensor> stretches = rows_of_stretches(x.narrow);
  for (size_t layer = 0; layer < memories.size(); ++layer) {
    const Tensor projected = x.wide({rows_, 2 * width});
    network_.decoder_blocks[layer].cross_attention.key_value.apply(x.narrow, projected);
    const Tensor pairs = by_head(projected.split(1, width));
    for (size_t i = 0; i < windows_.size(); ++i) {
      ops::store_memory(rows_of(i, pairs.select(1, 0)), rows_of(i, pairs.select(1, 1)),
                        rows_of(i, key_biases_), memories[layer], windows_[i].slot);
    }
    for (int64_t slot = 0; slot < std::ssize(stretches); ++slot) {
      const Tensor some = stretch_pairs_.slice(0, 0, stretches[slot].count());
      ops::embedding(projected, stretches[slot], some);
      const Tensor some_pairs = by_head(some.split(1, width));
      ops::store_memory(some_pairs.select(1, 0), some_pairs.select(1, 1), {},
                        stretch_memories[layer], slot);
    }
  }
}

bool Encoder::advance(std::span<const ops::AttentionMemory> memories,
                      std::span<const ops::AttentionMemory> stretch_memories) {
  const size_t piece = pieces_done_++;
  if (piece > network_.encoder_blocks.size()) {
    store(memories, stretch_memories);
    windows_.clear();
    return true;
  }
  piece == 0 ? embed() : add_block(network_.encoder_blocks[piece - 1]);
  return false;
}

}  // namespace melisma::whisper
