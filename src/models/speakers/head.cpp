// A product of 32 outputs would leave half of each tile idle, and quantise 288 inputs for them. So
// a row here makes two frames at once, from four: that is a convolution along the bands alone, from
// 128 channels to 64.
#include "models/speakers/head.h"

#include <fmt/format.h>

#include "nn/batch_norm.h"

namespace melisma::speakers {
namespace {

constexpr int64_t kWidth = Head::kChannels;
constexpr int64_t kFramesIn = 4;
constexpr int64_t kFramesOut = 2;
/// The room holds images [bands, frames + 2, kWidth], whose first and last frames are 0: that of
/// the stem, the middle of a block, and the streams of the two pairs of blocks.
constexpr std::array<int64_t, 5> kImageStarts = {0, 80, 120, 160, 180};
constexpr int64_t kRoomBands = kImageStarts.back();

/// Of the layer NAME and the batch norm after it, for rows of `frames` frames that see one more on
/// each side.
nn::Linear widened(const NamedWeights& weights, const std::string& name, const std::string& norm,
                   const Shape& filters, int64_t frames, ops::Precision precision) {
  const std::vector<float> stored = weights(name + ".weight", filters).to_floats();
  const int64_t inputs = filters[1];
  const int64_t taps = filters[2];
  const Shape shape = {frames * kWidth, (frames + 2) * inputs, taps};
  std::vector<float> spread(shape.count());
  for (int64_t i = 0; i < std::ssize(stored); ++i) {
    const int64_t frame = i % taps + (taps == 1 ? 1 : 0);
    const int64_t band = i / taps % taps;
    const int64_t input = i / (taps * taps) % inputs;
    const int64_t output = i / (taps * taps * inputs);
    for (int64_t shift = 0; shift < frames; ++shift) {
      spread[((shift * kWidth + output) * shape[1] + (frame + shift) * inputs + input) * taps +
             band] = stored[i];
    }
  }
  nn::BatchNorm repeated(weights.loader(), norm, kWidth);
  for (std::vector<float>* values : {&repeated.gains, &repeated.biases}) {
    values->resize(shape[0]);
    for (int64_t i = kWidth; i < shape[0]; ++i) (*values)[i] = (*values)[i - kWidth];
  }
  return repeated.after(Tensor::from(weights.device, shape, spread), precision);
}

nn::Linear paired(const NamedWeights& weights, const std::string& name, const std::string& norm,
                  int64_t taps, ops::Precision precision) {
  return widened(weights, name, norm, {kWidth, kWidth, taps, taps}, kFramesOut, precision);
}

/// [frames / 4, bands, 4 frames' channels], from a column of a padded image on.
Tensor fours(const Tensor& image, int64_t column) {
  return image.reshape({image.extent(0), image.extent(1) * kWidth})
      .slice(1, column * kWidth, (column + image.extent(1) - 2) * kWidth)
      .split(1, kFramesIn * kWidth)
      .transpose(0, 1);
}

/// [frames, bands] as [frames / 4, bands, 6]: each four frames, and one on each side.
Tensor sixes(const Tensor& features) {
  const int64_t groups = features.extent(0) / kFramesIn;
  const Tensor frames = features.split(0, kFramesIn);
  const Tensor all = filled(features.device(), {groups, kFramesIn + 2, features.extent(1)}, 0);
  ops::copy(frames, all.slice(1, 1, kFramesIn + 1));
  ops::copy(frames.slice(0, 0, groups - 1).select(1, kFramesIn - 1),
            all.slice(0, 1, groups).select(1, 0));
  ops::copy(frames.slice(0, 1, groups).select(1, 0),
            all.slice(0, 0, groups - 1).select(1, kFramesIn + 1));
  Tensor turned = Tensor::empty(features.device(), {groups, features.extent(1), kFramesIn + 2});
  ops::copy(all.transpose(1, 2), turned);
  return turned;
}

/// The stride is what the bands of `x` and `out` imply.
void apply_paired(const nn::Linear& layer, const Tensor& x, const Tensor& out,
                  ops::Activation activation, bool adds = false) {
  const ops::ConvAxis axis = {static_cast<int>(x.extent(0) / out.extent(0)),
                              static_cast<int>(layer.weights.shape[2] / 2)};
  for (const int64_t first : {int64_t{0}, kFramesOut}) {  // In two halves, which do not overlap.
    const Tensor results = fours(out, 1).slice(2, first * kWidth, (first + kFramesOut) * kWidth);
    convolve(fours(x, first), layer, axis, results, activation, adds ? results : Tensor());
  }
}

}  // namespace

int64_t Head::room_for(int64_t frames) { return kRoomBands * (frames + 2) * kWidth; }

Head::Head(const NamedWeights& weights, ops::Precision precision)
    : stem_(widened(weights, "head.conv1", "head.bn1", {kWidth, 1, 3, 3}, kFramesIn,
                    ops::Precision::f32)),
      last_(paired(weights, "head.conv2", "head.bn2", 3, precision)) {
  for (const int index : {0, 1, 2, 3}) {
    const std::string name = fmt::format("head.layer{}.{}.", index / 2 + 1, index % 2);
    Block& block = blocks_.emplace_back();
    block.first = paired(weights, name + "conv1", name + "bn1", 3, precision);
    block.second = paired(weights, name + "conv2", name + "bn2", 3, precision);
    if (index % 2 == 0)
      block.shortcut = paired(weights, name + "shortcut.0", name + "shortcut.1", 1, precision);
  }
}

void Head::apply(const Tensor& features, const Tensor& room, const Tensor& out) const {
  using enum ops::Activation;
  const Tensor images = nn::shaped(room, {kRoomBands, features.extent(0) + 2, kWidth});
  ops::fill(0, images.slice(1, 0, images.extent(1), images.extent(1) - 1));
  const auto image = [&](size_t index) {
    return images.slice(0, kImageStarts.at(index), kImageStarts.at(index + 1));
  };
  Tensor x = image(0);
  convolve(sixes(features), stem_, {.padding = 1}, fours(x, 1), relu);
  for (size_t index = 0; const Block& block : blocks_) {
    const Tensor stream = image(2 + index++ / 2);
    const Tensor middle = image(1).slice(0, 0, stream.extent(0));
    apply_paired(block.first, x, middle, relu);
    if (block.shortcut) apply_paired(*block.shortcut, x, stream, none);
    apply_paired(block.second, middle, stream, none, true);
    ops::relu(fours(stream, 1), fours(stream, 1));  // Each thread finds the frames that it wrote.
    x = stream;
  }
  const Tensor last = image(1).slice(0, 0, kLastBands);
  apply_paired(last_, x, last, relu);
  ops::copy(last.slice(1, 1, last.extent(1) - 1).transpose(0, 1).transpose(1, 2),
            out.split(1, kLastBands));
}

}  // namespace melisma::speakers
