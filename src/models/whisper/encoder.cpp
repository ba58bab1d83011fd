#include "models/whisper/encoder.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>
#include <utility>

#include "core/arithmetic.h"
#include "core/backend.h"

namespace melisma::whisper {
namespace {

// Cutting a short window's padding off wrecks the transcript, since the model expects that much
// attention to land on it. Folding keeps the weight and drops the work: past a margin, one position
// stands for a run of them, with the logarithm of the run's length added to its score as a key.
constexpr int64_t kFoldMargin = 50;
/// With runs of 32, base cannot tell a whisper from noise. With 24, turbo garbles other languages.
constexpr int64_t kFoldRun = 8;

int64_t unfolded_positions(const EncoderWindow& window) {
  if (!window.shortcuts.fold_padding) return kWindowPositions;
  return std::min(kWindowPositions,
                  divide_up(window.mel.extent(0), kFramesPerPosition) + kFoldMargin);
}

RowSizes first_sizes(const EncoderWindow& window) {
  RowSizes sizes;
  int64_t position = 0;
  const auto add_until = [&](int64_t end, int64_t run) {
    for (; position < end; position += sizes.back())
      sizes.push_back(static_cast<int32_t>(std::min(run, end - position)));
  };
  for (const FrameRange& silence : window.folded_silences()) {
    add_until(divide_up(silence.begin, kFramesPerPosition), 1);
    add_until(silence.end / kFramesPerPosition, kFoldRun);
  }
  add_until(unfolded_positions(window), 1);
  add_until(kWindowPositions, kFoldRun);
  return sizes;
}

/// The middle one of the positions that each row stands for.
std::vector<int32_t> middles_of(const RowSizes& sizes) {
  std::vector<int32_t> middles;
  int32_t first = 0;
  for (const int32_t size : sizes) middles.push_back(std::exchange(first, first + size) + size / 2);
  return middles;
}

/// What is about to be rounded to 8 bits loses nothing in 16, which halves its way through memory.
Tensor room_for_projections(const Network& network, const nn::Activations& activations) {
  const Shape shape = {3 * activations.stream.count()};
  return network.precision == ops::Precision::int8 && network.activation_type != DType::f16
             ? Tensor::empty(network.device, shape, DType::f16)
             : activations.wide(shape);
}

}  // namespace

int64_t EncoderWindow::longest_folded() {
  return (kWindowPositions - kFoldMargin - 2) * kFramesPerPosition;  // A run of one is no change.
}

int64_t EncoderWindow::rows() const { return std::ssize(first_sizes(*this)); }

Encoder::Encoder(const Network& network)
    : network_(network),
      activations_(network.make_activations(
          std::max(kWindowPositions, network.device.backend().traits().saturating_rows),
          network.shape.encoder_hidden)),
      projections_(room_for_projections(network, activations_)),
      thinnings_(thinnings_for(network.shape)),
      thinner_(network.device, max_rows(), max_rows() * kFoldRun / kWindowPositions,
               network.shape.width, network.activation_type),
      padded_mel_(Tensor::empty(network.device, {kWindowFrames, network.shape.mels})),
      positions_(Tensor::empty(network.device, {max_rows()}, DType::i32)),
      key_biases_(Tensor::empty(network.device, {max_rows()})) {}

// The convolutions give the same for every position of padding, so a folded window's are those of
// a shorter one. Those of a silence differ, so all are made, and some are taken.
void Encoder::add_convolutions(size_t index, const Tensor& stream) {
  const EncoderWindow& window = windows_[index];
  const bool takes_some = !window.folded_silences().empty();
  const int64_t positions = takes_some ? unfolded_positions(window) : stream.extent(0);
  const int64_t frames = positions * kFramesPerPosition;
  const Tensor log_mel = padded_mel_.slice(0, 0, window.mel.extent(0));
  window.levels.empty() ? ops::copy(window.mel, log_mel)
                        : normalise_mel(window.mel, window.levels, log_mel);
  ops::fill(0, padded_mel_.slice(0, log_mel.extent(0), frames));

  const Tensor hidden = nn::shaped(projections_, {frames, network_.shape.width});
  network_.first_convolution.apply(padded_mel_.slice(0, 0, frames), hidden, ops::Activation::gelu);
  if (!takes_some)
    return network_.second_convolution.apply(hidden, stream, ops::Activation::gelu, stream);

  const Tensor all = activations_.first(positions).narrow;
  network_.second_convolution.apply(hidden, all, ops::Activation::gelu);
  std::vector<int32_t> taken = middles_of(sizes_[index]);
  for (int32_t& position : taken) position = std::min<int32_t>(position, positions - 1);
  const Tensor some = nn::shaped(projections_, stream.shape());
  ops::embedding(all, upload_positions(taken), some);
  ops::add(stream, some, stream);
}

Tensor Encoder::upload_positions(std::span<const int32_t> positions) const {
  Tensor tensor = positions_.slice(0, 0, std::ssize(positions));
  tensor.upload(std::as_bytes(positions));
  return tensor;
}

// The encoder makes a few positions of each window into rows of very small norm, on which the
// decoder rests the attention that it does not need. A stretch without one of them is named the
// wrong language a third of the time, so each is given the window's smallest.
Encoder::StretchRows Encoder::rows_of_stretches(const Tensor& output) const {
  const Device& device = network_.device;
  StretchRows found{{}, {0}};
  std::vector<int32_t> keys;
  for (size_t i = 0; i < windows_.size(); ++i) {
    const int64_t first = first_row(i);
    const std::vector<int32_t> rows = rows_of_positions(sizes_[i], kWindowPositions);
    for (const FrameRange& frames : windows_[i].stretches) {
      const int64_t begin = frames.begin / kFramesPerPosition;
      const int64_t length = divide_up(frames.end, kFramesPerPosition) - begin;
      const int64_t count = std::min(length, kStretchKeys - 1);
      keys.push_back(0);  // The device finds the smallest, so that the host need not wait for it.
      for (int64_t key = 0; key < count; ++key)
        keys.push_back(static_cast<int32_t>(first + rows[begin + key * length / count]));
      found.starts.push_back(std::ssize(keys));
    }
  }
  if (keys.empty()) return found;
  found.rows = Tensor::from(device, {std::ssize(keys)}, keys);
  const Tensor smallness = Tensor::empty(device, {rows_, 1});
  const Tensor unused = Tensor::empty(device, {1, 1});
  ops::neighbour_dots(output, smallness);
  ops::multiply(smallness, nn::scalar(device, -1), smallness);
  auto start = found.starts.begin();
  for (size_t i = 0; i < windows_.size(); ++i) {
    const Tensor so_far = smallness.slice(0, 0, first_row(i + 1)).reshape({1, first_row(i + 1)});
    Tensor resting;
    for (const auto end = start + std::ssize(windows_[i].stretches); start != end; ++start) {
      const Tensor own = found.rows.slice(0, *start, *start + 1).unsqueeze(0);
      resting ? ops::copy(resting, own) : ops::top_k(so_far, resting = own, unused);
    }
    ops::fill(-INFINITY, rows_of(i, smallness));
  }
  return found;
}

int64_t Encoder::first_row(size_t window) const {
  const auto before = std::span(lengths_).first(window);
  return std::reduce(before.begin(), before.end());
}

Tensor Encoder::rows_of(size_t window, const Tensor& all) const {
  return all.slice(0, first_row(window), first_row(window + 1));
}

void Encoder::begin(std::vector<EncoderWindow> windows) {
  windows_ = std::move(windows);
  sizes_.clear();
  for (const EncoderWindow& window : windows_) sizes_.push_back(first_sizes(window));
  pieces_done_ = 0;
}

void Encoder::count_rows() {
  std::vector<float> biases;
  lengths_.clear();
  for (const RowSizes& sizes : sizes_) {
    lengths_.push_back(std::ssize(sizes));
    for (const int32_t size : sizes) biases.push_back(std::log(static_cast<float>(size)));
  }
  rows_ = std::ssize(biases);
  key_biases_.slice(0, 0, rows_).upload(std::as_bytes(std::span(biases)));
}

void Encoder::embed() {
  count_rows();
  std::vector<int32_t> positions;
  for (const RowSizes& sizes : sizes_)
    std::ranges::copy(middles_of(sizes), std::back_inserter(positions));
  const Tensor stream = activations_.first(rows_).stream;
  ops::embedding(network_.audio_positions, upload_positions(positions), stream);
  for (size_t i = 0; i < windows_.size(); ++i) add_convolutions(i, rows_of(i, stream));
}

void Encoder::thin_before(int layer, const nn::LayerNorm& norm) {
  const auto thinning = std::ranges::find(thinnings_, layer, &Thinning::layer);
  const auto is_thinned = [](const EncoderWindow& window) { return window.shortcuts.thin_encoder; };
  if (thinning == thinnings_.end() || std::ranges::none_of(windows_, is_thinned)) return;
  std::vector<float> ceilings;
  ceilings.reserve(windows_.size());
  for (const EncoderWindow& window : windows_)
    ceilings.push_back(is_thinned(window) ? thinning->ceiling : -1);
  const nn::Activations x = activations_.first(rows_);
  thinner_.thin(x.stream, norm, ceilings, sizes_, x.narrow);
  std::swap(activations_.stream, activations_.narrow);
  count_rows();
}

void Encoder::add_block(const EncoderBlock& block) {
  const nn::Activations x = activations_.first(rows_);
  const Tensor projected = nn::shaped(projections_, {rows_, 3 * network_.shape.width});
  x.project(block.attention.norm, block.attention.query_key_value, projected);
  const Tensor qkv = by_head(projected.split(1, network_.shape.width));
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

  const auto [stretch_rows, starts] = rows_of_stretches(x.narrow);
  const Tensor gathered =
      Tensor::empty(network_.device, {starts.back(), 2 * width}, projections_.dtype());
  for (size_t layer = 0; layer < memories.size(); ++layer) {
    const Tensor projected = nn::shaped(projections_, {rows_, 2 * width});
    network_.decoder_blocks[layer].cross_attention.key_value.apply(x.narrow, projected);
    const Tensor pairs = by_head(projected.split(1, width));
    for (size_t i = 0; i < windows_.size(); ++i) {
      ops::store_memory(rows_of(i, pairs.select(1, 0)), rows_of(i, pairs.select(1, 1)),
                        rows_of(i, key_biases_), memories[layer], windows_[i].slot);
    }
    if (stretch_rows) ops::embedding(projected, stretch_rows, gathered);
    for (int64_t slot = 0; slot + 1 < std::ssize(starts); ++slot) {
      const Tensor some_pairs =
          by_head(gathered.slice(0, starts[slot], starts[slot + 1]).split(1, width));
      ops::store_memory(some_pairs.select(1, 0), some_pairs.select(1, 1), {},
                        stretch_memories[layer], slot);
    }
  }
}

bool Encoder::advance(std::span<const ops::AttentionMemory> memories,
                      std::span<const ops::AttentionMemory> stretch_memories) {
  const int layer = pieces_done_++ - 1;
  if (layer < 0) {
    embed();
  } else if (layer < network_.shape.encoder_layers) {
    const EncoderBlock& block = network_.encoder_blocks[layer];
    thin_before(layer, block.attention.norm);
    add_block(block);
  } else {
    thin_before(layer, network_.encoder_norm);
    store(memories, stretch_memories);
    windows_.clear();
    return true;
  }
  return false;
}

}  // namespace melisma::whisper
