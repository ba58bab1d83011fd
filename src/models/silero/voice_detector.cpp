#include "models/voice_detector.h"

#include <algorithm>
#include <cmath>
#include <future>
#include <utility>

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
/// Steps that are worth a thread.
constexpr int64_t kShare = 3 * kBatch;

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
  }

  /// All that does not depend on the steps before, for up to kShare steps and their context.
  void prepare(std::span<const float> samples) {
    steps_ = (std::ssize(samples) - kContext) / kStep;
    for (int64_t first = 0; first < steps_; first += kBatch) {
      const int64_t count = std::min(kBatch, steps_ - first);
      Tensor x = magnitudes(samples.subspan(first * kStep), count);
      for (size_t i = 0; i < weights_.layers.size(); ++i) {
        const Tensor out = activations_[i + 1].slice(0, 0, count);
        apply(weights_.layers[i], x, out);
        x = out;
      }
      weights_.lstm.input.apply(x, gates_.slice(0, first, first + count));
    }
  }

  void recur(std::vector<float>& state) const {
    state_.upload(std::as_bytes(std::span(state)));
    ops::lstm(gates_.slice(0, 0, steps_), weights_.lstm.recurrent, state_,
              hidden_.slice(0, 0, steps_));
    state_.download(std::as_writable_bytes(std::span(state)));
  }

  std::vector<float> probabilities() const {
    std::vector<float> probabilities;
    const std::vector<float> rows = hidden_.slice(0, 0, steps_).to_floats();
    for (int64_t step = 0; step < steps_; ++step) {
      float logit = weights_.output_bias;
      for (int64_t i = 0; i < kHidden; ++i) {
        logit += weights_.output[i] * std::max(rows[step * kHidden + i], 0.0F);
      }
      probabilities.push_back(1 / (1 + std::exp(-logit)));
    }
    return probabilities;
  }

 private:
  /// One transform takes the same frame of every step.
  Tensor magnitudes(std::span<const float> given, int64_t steps) const {
    for (int64_t step = 0; step < steps; ++step) {
      const auto seen = given.subspan(step * kStep, kSeen);
      std::copy_n(seen.rbegin() + 1, kContext,
                  std::ranges::copy(seen, samples_.get() + step * kPadded).out);
    }
    const Tensor samples = Tensor::borrow(device_, {steps * kPadded}, DType::f32, samples_);
    Tensor out = activations_.front().slice(0, 0, steps);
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
  int64_t steps_ = 0;                ///< That are prepared.
  std::vector<Tensor> activations_;  ///< The magnitudes, and then each layer's output.
  Tensor state_ = Tensor::empty(device_, {2, kHidden});
  Tensor gates_ = Tensor::empty(device_, {kShare, 4 * kHidden});
  Tensor hidden_ = Tensor::empty(device_, {kShare, kHidden});
};

struct VoiceDetector::Share {
  std::unique_ptr<Layers> layers;
  std::shared_future<std::vector<float>> probabilities;
};

VoiceDetector::VoiceDetector(int helpers)
    : most_shares_(helpers + 1), state_(2 * kHidden), pending_(kContext), helpers_(helpers) {}

VoiceDetector::~VoiceDetector() = default;

void VoiceDetector::start_share(bool is_aside, std::vector<float>& probabilities) {
  if (pending_.size() < kSeen) return;
  while (shares_.size() >= most_shares_) take_first_share(probabilities);
  if (idle_.empty()) idle_.push_back(std::make_unique<Layers>());
  auto share = std::make_unique<Share>(Share{std::move(idle_.back()), {}});
  idle_.pop_back();
  std::vector<float> samples = std::exchange(pending_, {});
  pending_.assign(samples.end() - kContext - (std::ssize(samples) - kContext) % kStep,
                  samples.end());
  auto before = shares_.empty() ? decltype(Share::probabilities)() : shares_.back()->probabilities;
  auto work = [this, &layers = *share->layers, samples = std::move(samples), before]() mutable {
    layers.prepare(std::exchange(samples, {}));
    if (before.valid()) std::exchange(before, {}).get();
    layers.recur(state_);
    return layers.probabilities();
  };
  share->probabilities = is_aside ? helpers_.start(std::move(work))
                                  : std::async(std::launch::deferred, std::move(work));
  shares_.push_back(std::move(share));
}

void VoiceDetector::take_first_share(std::vector<float>& probabilities) {
  const std::vector<float>& own = shares_.front()->probabilities.get();
  probabilities.insert(probabilities.end(), own.begin(), own.end());
  idle_.push_back(std::move(shares_.front()->layers));
  shares_.erase(shares_.begin());
}

void VoiceDetector::push(std::span<const float> samples, std::vector<float>& probabilities) {
  constexpr size_t kShareSamples = kContext + kShare * kStep;
  while (!samples.empty()) {
    const auto part = samples.first(std::min(samples.size(), kShareSamples - pending_.size()));
    samples = samples.subspan(part.size());
    pending_.insert(pending_.end(), part.begin(), part.end());
    if (pending_.size() == kShareSamples) start_share(most_shares_ > 1, probabilities);
  }
  if (most_shares_ == 1) return catch_up(probabilities);
  while (!shares_.empty() && shares_.front()->probabilities.wait_for(std::chrono::seconds(0)) ==
                                 std::future_status::ready) {
    take_first_share(probabilities);
  }
}

void VoiceDetector::catch_up(std::vector<float>& probabilities) {
  start_share(false, probabilities);
  if (!shares_.empty()) shares_.back()->probabilities.wait();
  while (!shares_.empty()) take_first_share(probabilities);
}

void VoiceDetector::finish(std::vector<float>& probabilities) {
  catch_up(probabilities);
  if (pending_.size() > kContext) pending_.resize(kSeen);
  catch_up(probabilities);
}

}  // namespace melisma
