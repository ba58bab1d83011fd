#include "pipeline/silero_weights.h"

#include <algorithm>
#include <functional>
#include <new>

#include "model/safetensors.h"
#include "pipeline/silero_file.h"

namespace melisma {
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
  layer.epilogue = {.bias = file.at(name + ".bias").load({outputs}, device),
                    .activation = ops::Activation::relu};
  for (int64_t centre = 0; centre < frames; centre += stride) {
    const int64_t first = std::max<int64_t>(centre - 1, 0);
    const int64_t taps = std::min(centre + 2, frames) - first;
    const int64_t first_tap = first - (centre - 1);
    const Tensor weights = Tensor::empty(device, {outputs, taps, channels});
    ops::copy(by_tap.slice(1, first_tap, first_tap + taps), weights);
    layer.frames.push_back(
        {ops::pack(weights.reshape({outputs, taps * channels}), ops::Precision::f32),
         first * channels});
  }
  return layer;
}

Layer input_projection(const StoredTensors& file, const Device& device) {
  constexpr int64_t kGates = 4 * SileroWeights::kHidden;
  const Tensor weights =
      file.at("lstm_cell.weight_ih").load({kGates, SileroWeights::kHidden}, device);
  const Tensor bias = Tensor::empty(device, {kGates});
  ops::add(file.at("lstm_cell.bias_ih").load({kGates}, device),
           file.at("lstm_cell.bias_hh").load({kGates}, device), bias);
  return {.frames = {{ops::pack(weights, ops::Precision::f32)}}, .epilogue = {.bias = bias}};
}

SileroWeights read_weights(const Device& device) {
  const StoredTensors file = read_safetensors(ModelFile("silero", silero_file()));
  SileroWeights weights;
  // The file holds the transform as windowed cosines and sines; the first cosine is constant.
  std::vector<float> window(SileroWeights::kFrameLength);
  file.at("stft_conv.weight").read(window);
  weights.window = Tensor::from(device, {SileroWeights::kFrameLength}, window);
  int64_t frames = SileroWeights::kFrames;
  for (const auto& [name, stride] :
       {std::pair{"conv1", 1}, {"conv2", 2}, {"conv3", 2}, {"conv4", 1}}) {
    weights.layers.push_back(convolution(file, name, frames, stride, device));
    frames = std::ssize(weights.layers.back().frames);
  }
  weights.layers.push_back(input_projection(file, device));
  const StoredTensor& recurrent = file.at("lstm_cell.weight_hh");
  weights.recurrent = recurrent.load(recurrent.shape(), device);
  weights.output = values_of(file.at("final_conv.weight"));
  weights.output_bias = values_of(file.at("final_conv.bias")).front();
  return weights;
}

void for_each_tensor(SileroWeights& weights, const std::function<void(Tensor&)>& visit) {
  visit(weights.window);
  visit(weights.recurrent);
  for (Layer& layer : weights.layers) {
    visit(layer.epilogue.bias);
    for (SileroWeights::Product& frame : layer.frames) visit(frame.weights.storage);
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
