#include "models/speakers/segmentation.h"

#include <fmt/format.h>

#include <numeric>

#include "core/arithmetic.h"
#include "models/speakers/turns.h"

namespace melisma::speakers {
namespace {

constexpr int64_t kSamples = SpeakerNetworks::kWindowSamples;
constexpr int64_t kFrames = SpeakerNetworks::kWindowFrames;
constexpr int64_t kFilters = 80;
constexpr int64_t kFilterTaps = 251;
constexpr int64_t kFilterStride = 10;
constexpr int64_t kFilteredFrames = (kSamples - kFilterTaps) / kFilterStride + 1;
constexpr int64_t kChannels = 60;
constexpr int64_t kTaps = 5;
constexpr int64_t kPool = 3;
constexpr int64_t kHidden = 128;
constexpr int64_t kGates = 4 * kHidden;

// One row of the product gives several frames of every filter, from blocks of samples. That fills
// whole tiles, and reads runs in place of single samples.
constexpr int64_t kFramesPerRow = 4;
constexpr int64_t kBlockSamples = kFramesPerRow * kFilterStride;
constexpr int64_t kBlocksPerRow = 8;
constexpr int64_t kFilterRows = (kFilteredFrames + kFramesPerRow - 1) / kFramesPerRow;
constexpr int64_t kBlocks = kFilterRows + kBlocksPerRow - 1;

/// With the gain and bias of the waveform's norm in them. Eight bits would drown the high bands.
nn::Linear band_filters(const NamedWeights& weights) {
  const std::vector<float> taps =
      weights("/sincnet/conv1d.0/Concat_2_output_0", {kFilters, 1, kFilterTaps}).to_floats();
  const float gain = weights("sincnet.wav_norm1d.weight", {1}).to_floats()[0];
  const float offset = weights("sincnet.wav_norm1d.bias", {1}).to_floats()[0];
  const Shape shape = {kFramesPerRow * kFilters, kBlockSamples, kBlocksPerRow};
  std::vector<float> spread(shape.count());
  std::vector<float> bias(shape[0]);
  for (int64_t output = 0; output < shape[0]; ++output) {
    for (int64_t tap = 0; tap < kFilterTaps; ++tap) {
      const float weight = taps[output % kFilters * kFilterTaps + tap];
      const int64_t sample = output / kFilters * kFilterStride + tap;
      spread[(output * kBlockSamples + sample % kBlockSamples) * kBlocksPerRow +
             sample / kBlockSamples] = gain * weight;
      bias[output] += offset * weight;
    }
  }
  return {ops::pack(Tensor::from(weights.device, shape, spread), ops::Precision::f32),
          Tensor::from(weights.device, {shape[0]}, bias)};
}

/// From ONNX's order of the gates (input, output, forget, cell) to PyTorch's.
Tensor in_gate_order(const Tensor& stored) {
  Tensor ordered = Tensor::empty(stored.device(), stored.shape());
  for (int64_t to = 0; const int64_t from : {0, 2, 3, 1})
    ops::copy(stored.split(0, kHidden).select(0, from), ordered.split(0, kHidden).select(0, to++));
  return ordered;
}

}  // namespace

struct Segmentation::Room {
  explicit Room(const Device& device)
      : wave(filled(device, {kBlocks, kBlockSamples}, 0)),
        convolved(Tensor::empty(device, {kFilterRows * kFramesPerRow * kFilters})),
        pooled(Tensor::empty(device, {kFilteredFrames / kPool * kFilters})),
        spare(Tensor::empty(device, pooled.shape())) {}

  Tensor wave;
  Tensor convolved;
  Tensor pooled;
  Tensor spare;
};

Segmentation::Segmentation(const NamedWeights& weights, ops::Precision precision)
    : device_(weights.device),
      ones_(filled(device_, {kSamples}, 1)),
      zeros_(filled(device_, {kSamples}, 0)),
      slope_(nn::scalar(device_, 0.01F)) {
  const nn::Loader load(std::cref(weights), device_, precision);
  for (const int stage : {0, 1, 2}) {
    const Shape filters = {kChannels, stage == 1 ? kFilters : kChannels, kTaps};
    stages_.push_back({stage == 0 ? band_filters(weights)
                                  : load.linear(fmt::format("sincnet.conv1d.{}", stage), filters),
                       load.depthwise(fmt::format("sincnet.norm1d.{}", stage),
                                      {stage == 0 ? kFilters : kChannels, 1, 1})});
  }
  for (const int number : {783, 826, 869, 912}) {  // The export numbered B, W and R.
    const auto part = [&](int offset, int64_t width) {
      const Shape shape = width > 0 ? Shape{2, kGates, width} : Shape{2, 2 * kGates};
      return weights(fmt::format("onnx::LSTM_{}", number + offset), shape);
    };
    const Tensor biases = part(0, 0).split(1, kGates);
    const Tensor inputs = part(1, lstms_.empty() ? kChannels : 2 * kHidden);
    const Tensor recurrents = part(2, kHidden);
    for (int64_t index = 0; Direction & direction : lstms_.emplace_back()) {
      const Tensor bias = in_gate_order(biases.select(0, index).select(0, 0));
      ops::add(bias, in_gate_order(biases.select(0, index).select(0, 1)), bias);
      direction = {{ops::pack(in_gate_order(inputs.select(0, index)), precision), bias},
                   ops::pack(in_gate_order(recurrents.select(0, index)), precision)};
      ++index;
    }
  }
  for (int number = 915; const auto& [name, inputs, outputs] :
                         {std::tuple("linear.0", 2 * kHidden, kHidden),
                          {"linear.1", kHidden, kHidden},
                          {"classifier", kHidden, std::ssize(SpeakerNetworks::kClasses)}}) {
    const Tensor turned = Tensor::empty(device_, {outputs, inputs});
    ops::copy(weights(fmt::format("onnx::MatMul_{}", number++), {inputs, outputs}).transpose(0, 1),
              turned);
    linears_.push_back({ops::pack(turned, precision),
                        weights.loader().copied(fmt::format("{}.bias", name), {outputs})});
  }
}

void Segmentation::leak(const Tensor& x, const Tensor& spare, const Tensor& out) const {
  const Tensor scaled = nn::shaped(spare, x.shape());
  ops::multiply(x, slope_, scaled);
  ops::maximum(x, scaled, out);
}

void Segmentation::finish_stage(size_t stage, const Tensor& x, const Room& room,
                                const Tensor& out) const {
  const int64_t frames = out.extent(0);
  const Tensor triples = x.slice(0, 0, frames * kPool).split(0, kPool);
  const Tensor pooled = nn::shaped(room.pooled, out.shape());
  const auto larger = stage == 0 ? ops::maximum_magnitude : ops::maximum;
  larger(triples.select(1, 0), triples.select(1, 1), pooled);
  larger(pooled, triples.select(1, 2), pooled);

  const Tensor planes = nn::shaped(room.spare, {out.extent(1), frames});
  ops::copy(pooled.transpose(0, 1), planes);
  ops::layer_norm(planes, ones_.slice(0, 0, frames), zeros_.slice(0, 0, frames), planes);
  const Tensor normalised = nn::shaped(room.convolved, out.shape());
  ops::copy(planes.transpose(0, 1), normalised);
  stages_[stage].affine.apply(normalised.unsqueeze(0), pooled.unsqueeze(0), 1,
                              ops::Activation::none);
  leak(pooled, room.spare, out);
}

void Segmentation::extract(std::span<const float> window, const Room& room,
                           const Tensor& out) const {
  const Tensor wave = room.wave.reshape({room.wave.count()}).slice(0, 0, kSamples);
  wave.upload(std::as_bytes(window));
  ops::layer_norm(wave, ones_, zeros_, wave);
  convolve(room.wave, stages_[0].convolution, {},
           nn::shaped(room.convolved, {kFilterRows, kFramesPerRow * kFilters}));
  Tensor x = nn::shaped(room.convolved, {kFilteredFrames, kFilters});
  for (size_t stage = 1; stage < stages_.size(); ++stage) {
    const Tensor pooled = nn::shaped(room.pooled, {x.extent(0) / kPool, x.extent(1)});
    finish_stage(stage - 1, x, room, pooled);
    x = nn::shaped(room.convolved, {pooled.extent(0) - kTaps + 1, kChannels});
    convolve(pooled, stages_[stage].convolution, {}, x);
  }
  finish_stage(stages_.size() - 1, x, room, out);
}

void Segmentation::recur(const Direction& layer, bool backwards, const Tensor& x,
                         const Tensor& out) const {
  constexpr int64_t kSteps = 19;  // Their inputs are projected together, and stay in the cache.
  static_assert(kFrames % kSteps == 0);
  const int64_t windows = x.extent(1);
  const Tensor gates = Tensor::empty(device_, {kSteps * windows, kGates});
  const Tensor cells = filled(device_, {windows, kHidden}, 0);
  Tensor previous;
  for (int64_t done = 0; done < kFrames; ++done) {
    const int64_t frame = backwards ? kFrames - 1 - done : done;
    if (const int64_t first = frame / kSteps * kSteps; done % kSteps == 0) {
      layer.input.apply(x.slice(0, first, first + kSteps).reshape({kSteps * windows, x.extent(2)}),
                        gates);
    }
    const Tensor sums = gates.slice(0, frame % kSteps * windows, (frame % kSteps + 1) * windows);
    if (previous) ops::linear(previous, layer.recurrent, sums, {.residual = sums});
    previous = out.select(0, frame);
    ops::lstm_step(sums, {}, cells, previous);
  }
}

std::vector<float> Segmentation::classify(std::span<const float> windows) const {
  const int64_t count = std::ssize(windows) / kSamples;
  const int64_t rows = kFrames * count;
  Tensor current = Tensor::empty(device_, {rows * 2 * kHidden});
  Tensor next = Tensor::empty(device_, current.shape());
  Tensor x = nn::shaped(current, {kFrames, count, kChannels});
  {
    const Room room(device_);
    for (int64_t i = 0; i < count; ++i)
      extract(windows.subspan(i * kSamples, kSamples), room, x.select(1, i));
  }
  for (const std::array<Direction, 2>& layer : lstms_) {
    const Tensor out = nn::shaped(next, {kFrames, count, 2 * kHidden});
    for (const int way : {0, 1})
      recur(layer.at(way), way == 1, x, out.split(2, kHidden).select(2, way));
    x = out;
    std::swap(current, next);
  }
  x = x.reshape({rows, 2 * kHidden});
  for (const nn::Linear& layer : linears_) {
    const Tensor out = nn::shaped(next, {rows, layer.weights.outputs()});
    layer.apply(x, out);
    if (&layer != &linears_.back()) leak(out, current, out);
    x = out;
    std::swap(current, next);
  }
  return x.split(0, count).transpose(0, 1).to_floats();
}

std::vector<float> Segmentation::run(std::span<const float> windows,
                                     const TakeTurn& take_turn) const {
  constexpr int64_t kLogits = kFrames * std::ssize(SpeakerNetworks::kClasses);
  constexpr int64_t kHostWindows = 6;  // A tile of the CPU's products.
  const BackendTraits traits = device_.backend().traits();
  const int64_t count = std::ssize(windows) / kSamples;
  const int64_t groups =
      traits.is_host ? std::min(count, round_up(divide_up(count, kHostWindows), traits.lanes)) : 1;
  std::vector<float> logits(count * kLogits);
  run_in_turns(device_, take_turn, groups, 1, [&](int64_t group, int /*lane*/) {
    const int64_t first = count * group / groups;
    const int64_t end = count * (group + 1) / groups;
    std::ranges::copy(classify(windows.subspan(first * kSamples, (end - first) * kSamples)),
                      &logits[first * kLogits]);
  });
  return logits;
}

}  // namespace melisma::speakers
