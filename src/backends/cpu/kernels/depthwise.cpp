// Depthwise convolution. A vector's lanes are channels, so other layouts go through a copy.
#include "backends/cpu/kernels/dense_product.h"
#include "backends/cpu/kernels/vector_math.h"

MELISMA_KERNELS_BEGIN
namespace {

/// The taps [begin, end) of one output that read no padding, and the input that tap 0 would read.
struct TapSpan {
  TapSpan(int64_t output, int64_t taps, int64_t extent, const ops::ConvAxis& axis)
      : origin(output * axis.stride - axis.padding),
        begin(divide_up(std::max<int64_t>(0, -origin), axis.dilation)),
        end(std::min(taps, divide_up(std::max<int64_t>(0, extent - origin), axis.dilation))) {}

  int64_t origin;
  int64_t begin;
  int64_t end;
};

/// Of f32 tensors whose channels are last, and have stride 1.
class ChannelFilters {
 public:
  ChannelFilters(const Tensor& x, const Tensor& weights, const ops::DepthwiseOptions& options)
      : x_(x), weights_(weights), options_(options), bias_(data<float>(options.bias)) {}

  /// All channels of one output.
  template <bool kShared, class Activate>
  void apply(int64_t image, int64_t row, int64_t column, const Activate& activate,
             float* out) const {
    const Place place = {image * x_.strides[0],
                         {row, weights_.shape[0], x_.shape[1], options_.vertical},
                         {column, weights_.shape[1], x_.shape[2], options_.horizontal}};
    const int64_t channels = weights_.shape[2];
    int64_t first = 0;
    for (; first + kVectors * kLanes <= channels; first += kVectors * kLanes) {
      Floats sums[kVectors];
      sum<kShared>(
          place, first, [](const float* from) { return load(from); }, sums);
      MELISMA_UNROLL
      for (int v = 0; v < kVectors; ++v) store(activate(sums[v]), out + first + v * kLanes);
    }
    for (; first < channels; first += kLanes) {
      const int64_t count = std::min<int64_t>(kLanes, channels - first);
      Floats sums[1];
      sum<kShared>(
          place, first, [=](const float* from) { return load_first(from, count); }, sums);
      store_first(activate(sums[0]), out + first, count);
    }
  }

  /// Whether an output is just its own input, scaled and shifted, as in a batch norm.
  bool is_affine() const {
    const auto is_plain = [](const ops::ConvAxis& axis) {
      return axis.stride == 1 && axis.padding == 0;
    };
    return weights_.shape[0] * weights_.shape[1] == 1 && x_.shape[3] == weights_.shape[2] &&
           bias_ && is_plain(options_.vertical) && is_plain(options_.horizontal);
  }

  template <class Activate>
  void apply_affine(int64_t image, int64_t row, int64_t column, const Activate& activate,
                    float* out) const {
    const float* x = static_cast<const float*>(x_.start) + image * x_.strides[0] +
                     row * x_.strides[1] + column * x_.strides[2];
    const auto* gains = static_cast<const float*>(weights_.start);
    const float* biases = bias_;
    const int64_t channels = weights_.shape[2];
    int64_t i = 0;
    for (; i + kLanes <= channels; i += kLanes)
      store(activate(fma(load(x + i), load(gains + i), load(biases + i))), out + i);
    if (i == channels) return;
    const auto rest = [&](const float* from) { return load_first(from + i, channels - i); };
    store_first(activate(fma(rest(x), rest(gains), rest(biases))), out + i, channels - i);
  }

 private:
  static constexpr int kVectors = 8;  // Chains enough to hide a multiply-add's latency.

  struct Place {
    int64_t image_offset;
    TapSpan rows;
    TapSpan columns;
  };

  /// With kShared, all channels read x's only one.
  template <bool kShared, int kCount, class Read>
  MELISMA_INLINE void sum(const Place& place, int64_t first, const Read& read,
                          Floats (&sums)[kCount]) const {
    MELISMA_UNROLL
    for (int v = 0; v < kCount; ++v) sums[v] = bias_ ? read(bias_ + first + v * kLanes) : Floats{};
    for (int64_t i = place.rows.begin; i < place.rows.end; ++i) {
      for (int64_t j = place.columns.begin; j < place.columns.end; ++j) {
        const float* x = static_cast<const float*>(x_.start) + place.image_offset +
                         (place.rows.origin + i * options_.vertical.dilation) * x_.strides[1] +
                         (place.columns.origin + j * options_.horizontal.dilation) * x_.strides[2];
        const float* tap = static_cast<const float*>(weights_.start) + i * weights_.strides[0] +
                           j * weights_.strides[1] + first;
        MELISMA_UNROLL
        for (int v = 0; v < kCount; ++v) {
          const Floats input = kShared ? splat(*x) : read(x + first + v * kLanes);
          sums[v] = fma(input, read(tap + v * kLanes), sums[v]);
        }
      }
    }
  }

  View x_;        // [batch, height, width, channels or 1]
  View weights_;  // [rows, columns, channels]
  const ops::DepthwiseOptions& options_;
  const float* bias_;
};

/// [..., channels, height, width] as [..., height, width, channels].
Tensor with_channels_last(const Tensor& tensor) {
  return tensor.transpose(-3, -2).transpose(-2, -1);
}

bool has_adjacent_channels(const Tensor& tensor) {
  return tensor.extent(-1) == 1 || tensor.stride(-1) == 1;
}

}  // namespace

void run(Context& context, const calls::DepthwiseConv& call) {
  const auto readable = [&](const Tensor& given) {
    const Tensor turned = with_channels_last(given);
    return given.count() == 0 ? turned
                              : as_type(context, turned, DType::f32, has_adjacent_channels(turned));
  };
  const Tensor x = readable(call.x);
  const Tensor weights = readable(call.weights);
  const ChannelFilters filters(x, weights, call.options);
  const bool is_affine = filters.is_affine();
  const bool is_shared = x.extent(-1) == 1;
  const Tensor turned = with_channels_last(call.out);
  compute_as_type(context, turned, DType::f32, has_adjacent_channels(turned),
                  [&](const Tensor& result) {
                    const View out(result);
                    const int64_t height = out.shape[1], width = out.shape[2];
                    with_activation(call.options.activation, [&](const auto& activate) {
                      for_each_row(context, out.shape, [&](int64_t at, int /*thread*/) {
                        const int64_t image = at / width / height, row = at / width % height,
                                      column = at % width;
                        float* to = static_cast<float*>(out.start) + image * out.strides[0] +
                                    row * out.strides[1] + column * out.strides[2];
                        if (is_affine)
                          return filters.apply_affine(image, row, column, activate, to);
                        is_shared ? filters.apply<true>(image, row, column, activate, to)
                                  : filters.apply<false>(image, row, column, activate, to);
                      });
                    });
                  });
}

MELISMA_KERNELS_END
