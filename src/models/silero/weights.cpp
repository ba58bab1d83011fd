#include "models/silero/weights.h"

#include <algorithm>
#include <functional>
#include <new>

#include "weights/safetensors.h"

#ifdef __APPLE__
#define MELISMA_CONSTANTS "__TEXT,__const"
#else
#define MELISMA_CONSTANTS ".rodata"
#endif

// The assembler takes the file as it is, so no source is generated. The labels are local.
asm(".pushsection " MELISMA_CONSTANTS R"(
  .balign 64
melisma_silero_begin:
  .incbin ")" MELISMA_SILERO_FILE R"("
melisma_silero_end:
  .popsection
)");

namespace melisma {

[[gnu::visibility("hidden")]] extern const char kSileroBegin[] asm("melisma_silero_begin");
[[gnu::visibility("hidden")]] extern const char kSileroEnd[] asm("melisma_silero_end");

namespace {

using Layer = SileroWeights::Layer;

std::vector<float> values_of(const StoredTensor& tensor) {
  std::vector<float> values(tensor.shape().count());
  tensor.read(values);
  return values;
}

/// Three taps, and one frame of padding on each side of `frames`.
Layer convolution(const StoredTensors& file, const std::string& name, int64_t frames,
                  int64_t stride, const Device& device) {
  const StoredTensor& stored = file.at(name + ".weight");
  const int64_t outputs = stored.shape()[0];
  const int64_t channels = stored.shape()[1];
  const Tensor by_tap = stored.load(stored.shape(), device).transpose(1, 2);
  Layer layer;
  const Tensor bias = file.at(name + ".bias").load({outputs}, device);
  for (int64_t centre = 0; centre < frames; centre += stride) {
    const int64_t first = std::max<int64_t>(centre - 1, 0);
    const int64_t taps = std::min(centre + 2, frames) - first;
    const int64_t first_tap = first - (centre - 1);
    const Tensor weights = Tensor::empty(device, {outputs, taps, channels});
    ops::copy(by_tap.slice(1, first_tap, first_tap + taps), weights);
    layer.push_back(
        {{ops::pack(weights.reshape({outputs, taps * channels}), ops::Precision::f32), bias},
         first * channels});
  }
  return layer;
}

SileroWeights read_weights(const Device& device) {
  const StoredTensors file = read_safetensors(ModelFile("silero", {kSileroBegin, kSileroEnd}));
  SileroWeights weights;
  // The file holds the transform as windowed cosines and sines; the first cosine is constant.
  std::vector<float> window(SileroWeights::kFrameLength);
  file.at("stft_conv.weight").read(window);
  weights.window = Tensor::from(device, {SileroWeights::kFrameLength}, window);
  int64_t frames = SileroWeights::kFrames;
  for (const auto& [name, stride] :
       {std::pair{"conv1", 1}, {"conv2", 2}, {"conv3", 2}, {"conv4", 1}}) {
    weights.layers.push_back(convolution(file, name, frames, stride, device));
    frames = std::ssize(weights.layers.back());
  }
  const auto stored = [&](const std::string& name, const Shape& shape) {
    return file.at(name).load(shape, device);
  };
  weights.lstm = nn::Loader(stored, device, ops::Precision::f32)
                     .lstm("lstm_cell", SileroWeights::kHidden, SileroWeights::kHidden);
  weights.output = values_of(file.at("final_conv.weight"));
  weights.output_bias = values_of(file.at("final_conv.bias")).front();
  return weights;
}

void for_each_tensor(SileroWeights& weights, const std::function<void(Tensor&)>& visit) {
  visit(weights.window);
  visit(weights.lstm.recurrent);
  const auto visit_linear = [&](nn::Linear& linear) {
    visit(linear.weights.storage);
    visit(linear.bias);
  };
  visit_linear(weights.lstm.input);
  for (Layer& layer : weights.layers) {
    for (SileroWeights::Product& frame : layer) visit_linear(frame.linear);
  }
}

/// A tensor belongs to one device, but host memory can be borrowed by any number of them.
class SharedWeights {
 public:
  SharedWeights() : weights_(read_weights(Device::open("cpu", {.threads = 1}))) {
    for_each_tensor(weights_, [&](Tensor& tensor) {
      static constexpr std::align_val_t kCacheLine{64};
      const size_t size = tensor.count() * size_of(tensor.dtype());
      const std::shared_ptr<void> copy(operator new(size, kCacheLine),
                                       [](void* bytes) { operator delete(bytes, kCacheLine); });
      tensor.download({static_cast<std::byte*>(copy.get()), size});
      tensor = Tensor::borrow(tensor.device(), tensor.shape(), tensor.dtype(), copy);
      memory_.push_back(copy);
    });
  }

  SileroWeights on(const Device& cpu) const {
    SileroWeights weights = weights_;
    auto memory = memory_.begin();
    for_each_tensor(weights, [&](Tensor& tensor) {
      tensor = Tensor::borrow(cpu, tensor.shape(), tensor.dtype(), *memory++);
    });
    return weights;
  }

 private:
  SileroWeights weights_;
  std::vector<std::shared_ptr<const void>> memory_;  ///< In the order of for_each_tensor.
};

}  // namespace

SileroWeights SileroWeights::on(const Device& cpu) {
  // Never destroyed: a process may exit while another of its threads listens for speech.
  static const SharedWeights& kShared = *new SharedWeights();
  return kShared.on(cpu);
}

}  // namespace melisma
