#include "models/parakeet/encoder.h"

#include <algorithm>

#include "core/backend.h"
#include "models/parakeet/mel.h"

namespace melisma::parakeet {
namespace {

/// The first halving makes 260 KB of each position, so a CPU takes a window in strips that its
/// caches hold.
constexpr int64_t kCachedPositions = 16;

/// The elements that halving number `index` gives for so many positions.
int64_t image_size(const Config& config, int64_t positions, int64_t index) {
  return (positions * kFramesPerPosition * config.mels * config.channels) >> (2 * index + 2);
}

}  // namespace

Encoder::Encoder(const Network& network)
    : network_(network),
      strip_positions_(network.device.backend().traits().is_host ? kCachedPositions
                                                                 : kWindowPositions),
      activations_(network.device, network.activation_type,
                   std::max(kWindowPositions, network.device.backend().traits().saturating_rows),
                   network.config.width, network.config.hidden),
      features_(Tensor::empty(network.device, {kWindowFrames, network.config.mels})),
      patches_(Tensor::empty(network.device,
                             {kWindowPositions, network.input_projection.weights.inputs()},
                             network.activation_type)) {
  for (int64_t i = 0; i < std::ssize(images_); ++i) {
    images_[i] =
        Tensor::empty(network.device, {image_size(network.config, strip_positions_ + 1, i)},
                      network.activation_type);
  }
}

void Encoder::begin(std::vector<EncoderWindow> windows) {
  windows_ = std::move(windows);
  starts_ = {0};
  lengths_.clear();
  for (const EncoderWindow& window : windows_) {
    lengths_.push_back(window.out.extent(0));
    starts_.push_back(starts_.back() + lengths_.back());
  }
  pieces_done_ = 0;
}

Tensor Encoder::rows_of(size_t window, const Tensor& all) const {
  return all.slice(0, starts_[window], starts_[window + 1]);
}

Tensor Encoder::halve(const Tensor& features) const {
  using enum ops::Activation;
  const int64_t channels = network_.config.channels;
  Tensor image = features.unsqueeze(2);
  for (const auto& [depthwise, pointwise] : network_.halvings) {
    const Shape shape = {divide_up(image.extent(0), 2), image.extent(1) / 2, channels};
    const Tensor result = nn::shaped(images_[0], shape);
    if (pointwise.weights.storage) {
      const Tensor filtered = nn::shaped(images_[1], shape);
      depthwise.apply(image, filtered, 2, none);
      const Shape pixels = {shape[0] * shape[1], channels};
      pointwise.apply(filtered.reshape(pixels), result.reshape(pixels), relu);
    } else {
      depthwise.apply(image, result, 2, relu);
    }
    image = result;
  }
  return image.reshape({image.extent(0), image.extent(1) * channels});
}

// A position looks back into the frames of the one before, and never ahead. So a strip begins a
// position early, and drops that one, which took its past for silence.
void Encoder::subsample(const EncoderWindow& window, const Tensor& stream) const {
  const int64_t frames = window.power.extent(0);
  const int64_t positions = stream.extent(0);
  const Tensor features = features_.slice(0, 0, frames);
  standardise_mel(window.power, window.levels, features);
  for (int64_t first = 0; first < positions; first += strip_positions_) {
    const int64_t early = std::max<int64_t>(0, first - 1);
    const int64_t end = std::min(positions, first + strip_positions_);
    const Tensor strip = halve(
        features.slice(0, early * kFramesPerPosition, std::min(frames, end * kFramesPerPosition)));
    ops::copy(strip.slice(0, first - early, end - early), patches_.slice(0, first, end));
  }
  network_.input_projection.apply(patches_.slice(0, 0, positions), stream);
}

void Encoder::add_attention(const ConformerBlock& block, const nn::Activations& x) const {
  const int64_t head_size = network_.config.width / network_.config.heads;
  const Tensor qkv = x.project(block.attention.norm, block.attention.query_key_value)
                         .split(1, network_.config.width)
                         .split(2, head_size);
  ops::relative_attention(qkv.select(1, 0), qkv.select(1, 1), qkv.select(1, 2), block.positions,
                          x.narrow.split(1, head_size),
                          {.lengths = lengths_, .precision = network_.precision});
  block.attention.out.add_to(x.narrow, x.stream);
}

void Encoder::add_convolution(const ConvolutionModule& module, const nn::Activations& x) const {
  ops::glu(x.project(module.norm, module.in), x.narrow);
  const Tensor filtered = x.wide(x.narrow.shape());
  for (size_t i = 0; i < windows_.size(); ++i) {
    module.depthwise.apply(rows_of(i, x.narrow).unsqueeze(0), rows_of(i, filtered).unsqueeze(0), 1,
                           ops::Activation::silu);
  }
  module.out.add_to(filtered, x.stream);
}

bool Encoder::advance() {
  const nn::Activations x = activations_.first(starts_.back());
  const size_t piece = pieces_done_++;
  if (piece < windows_.size()) {
    subsample(windows_[piece], rows_of(piece, x.stream));
    return false;
  }
  const ConformerBlock& block = network_.blocks[piece - windows_.size()];
  x.add(block.first_half);
  add_attention(block, x);
  add_convolution(block.convolution, x);
  x.add(block.second_half);
  block.norm.apply(x.stream, x.stream);
  if (&block != &network_.blocks.back()) return false;

  for (size_t i = 0; i < windows_.size(); ++i)
    network_.encoder_projection.apply(rows_of(i, x.stream), windows_[i].out);
  windows_.clear();
  return true;
}

}  // namespace melisma::parakeet
