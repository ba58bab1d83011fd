#include "models/voice_detector.h"

#include <algorithm>
#include <cmath>

#include "models/silero/weights.h"

namespace melisma {
namespace {

/// A step sees this many samples before its own, and as many mirrored ones after them.
constexpr int64_t kContext = 64;
constexpr int64_t kSeen = kContext + VoiceDetector::kStep;
constexpr int64_t kPadded = kSeen + kContext;
constexpr int64_t kFrameStep = 128;
constexpr int64_t kHidden = SileroWeights::kHidden;
/// Steps that pass through the layers together. Their activations stay in the cache.
constexpr int64_t kBatch = 96;

}  // namespace

/// Only the LSTM takes steps one at a time.
class VoiceDetector::Layers {
 public:
  Layers() {
    activations_.push_back(
        Tensor::empty(device_, {kBatch, SileroWeights::kFrames * SileroWeights::kBins}));
    for (const SileroWeights::Layer& layer : weights_.layers) {
      const int64_t width = std::ssize(layer) * layer[0].linear.bias.count();
      activations_.push_back(Tensor::empty(device_, {kBatch, width}));
    }
    ops::fill(0, state_);
  }

  /// Queues a step, given its kSeen samples.
  void add(std::span<const float> seen, std::vector<float>& probabilities) {
    float* const row = samples_.get() + steps_ * kPadded;
    std::ranges::copy(seen, row);
    std::copy_n(seen.rbegin() + 1, kContext, row + kSeen);
    if (++steps_ == kBatch) flush(probabilities);
  }

  void flush(std::vector<float>& probabilities) {
    if (steps_ == 0) return;
    Tensor x = magnitudes();
    for (size_t i = 0; i < weights_.layers.size(); ++i) {
      const Tensor out = activations_[i + 1].slice(0, 0, steps_);
      apply(weights_.layers[i], x, out);
      x = out;
    }
    const Tensor hidden = hidden_.slice(0, 0, steps_);
    weights_.lstm.apply(x, gates_.slice(0, 0, steps_), state_, hidden);
    const std::vector<float> rows = hidden.to_floats();
    for (int64_t step = 0; step < steps_; ++step) {
      float logit = weights_.output_bias;
      for (int64_t i = 0; i < kHidden; ++i) {
        logit += weights_.output[i] * std::max(rows[step * kHidden + i], 0.0F);
      }
      probabilities.push_back(1 / (1 + std::exp(-logit)));
    }
    steps_ = 0;
  }

 private:
  /// One transform takes the same frame of every step.
  Tensor magnitudes() const {
    const Tensor samples = Tensor::borrow(device_, {steps_ * kPadded}, DType::f32, samples_);
    Tensor out = activations_.front().slice(0, 0, steps_);
    for (int64_t frame = 0; frame < SileroWeights::kFrames; ++frame) {
      ops::spectrogram(samples.slice(0, frame * kFrameStep, samples.count()),
                       out.split(1, SileroWeights::kBins).select(1, frame),
                       {.window_length = SileroWeights::kFrameLength,
                        .window_step = kPadded,
                        .window_fn = weights_.window,
                        .power = 1,
                        .center_windows = false,
                        .layout = ops::SpectrogramLayout::time_frequency});
    }
    return out;
  }

  static void apply(const SileroWeights::Layer& layer, const Tensor& x, const Tensor& out) {
    const Tensor frames = out.split(1, layer[0].linear.bias.count());
    for (int64_t frame = 0; frame < frames.extent(1); ++frame) {
      const auto& [linear, first] = layer[frame];
      linear.apply(x.slice(1, first, first + linear.weights.inputs()), frames.select(1, frame),
                   ops::Activation::relu);
    }
  }

  Device device_ = Device::open("cpu", {.threads = 1});
  SileroWeights weights_ = SileroWeights::on(device_);
  std::shared_ptr<float[]> samples_ = std::make_unique_for_overwrite<float[]>(kBatch * kPadded);
  int64_t steps_ = 0;                ///< Queued in samples_.
  std::vector<Tensor> activations_;  ///< The magnitudes, and then each layer's output.
  Tensor state_ = Tensor::empty(device_, {2, kHidden});
  Tensor gates_ = Tensor::empty(device_, {kBatch, 4 * kHidden});
  Tensor hidden_ = Tensor::empty(device_, {kBatch, kHidden});
};

VoiceDetector::VoiceDetector() : layers_(std::make_unique<Layers>()), pending_(kContext) {}
VoiceDetector::~VoiceDetector() = default;

void VoiceDetector::push(std::span<const float> samples, std::vector<float>& probabilities) {
  while (!samples.empty()) {
    const auto part = samples.first(std::min<size_t>(samples.size(), kSeen - pending_.size()));
    samples = samples.subspan(part.size());
    pending_.insert(pending_.end(), part.begin(), part.end());
    if (pending_.size() == kSeen) {
      layers_->add(pending_, probabilities);
      pending_.erase(pending_.begin(), pending_.begin() + kStep);
    }
  }
  layers_->flush(probabilities);
}

void VoiceDetector::finish(std::vector<float>& probabilities) {
  if (pending_.size() > kContext) push(std::vector<float>(kSeen - pending_.size()), probabilities);
}

}  // namespace melisma
