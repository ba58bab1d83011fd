// im2col, and convolutions as the product of the weights and columns that exist only in cache, or
// that are shifted views of the input.
#include "backends/cpu/kernels/dense_product.h"

MELISMA_KERNELS_BEGIN
namespace {

/// What a kernel sees of f32 images [batch, channels, height, width] from each output position.
struct Patches {
  const Tensor& x;
  int64_t kernel_rows;
  int64_t kernel_columns;
  ops::ConvAxis vertical;
  ops::ConvAxis horizontal;
  int64_t out_width;

  int64_t taps() const { return kernel_rows * kernel_columns; }

  /// Fills to [channels * taps, count], padding included, for `count` positions in row-major order.
  void gather(int64_t image, ops::Range channels, int64_t position, int64_t count,
              Matrix<float> to) const {
    const float* planes = data<float>(x) + image * x.stride(0) + channels.begin * x.stride(1);
    for (int64_t done = 0, length = 0; done < count; done += length) {
      const int64_t out_row = (position + done) / out_width;
      const int64_t out_column = (position + done) % out_width;
      length = std::min(count - done, out_width - out_column);
      for (int64_t i = 0; i < kernel_rows; ++i) {
        for (int64_t j = 0; j < kernel_columns; ++j) {
          gather_line(planes, channels.end - channels.begin,
                      out_row * vertical.stride + i * vertical.dilation - vertical.padding,
                      out_column * horizontal.stride + j * horizontal.dilation - horizontal.padding,
                      length, {&to(i * kernel_columns + j, done), to.row_stride * taps()});
        }
      }
    }
  }

  /// Fills to [channels, length] from one row of the planes, a stride apart from `column` on.
  void gather_line(const float* planes, int64_t channels, int64_t row, int64_t column,
                   int64_t length, Matrix<float> to) const {
    const auto outputs_before = [&](int64_t limit) {
      return std::min(length, divide_up(std::max<int64_t>(0, limit - column), horizontal.stride));
    };
    const int64_t begin = outputs_before(0);
    const int64_t end = row >= 0 && row < x.extent(2) ? outputs_before(x.extent(3)) : begin;
    if (begin < end) {
      const float* first =
          planes + row * x.stride(2) + (column + begin * horizontal.stride) * x.stride(3);
      copy_matrix({first, x.stride(1), horizontal.stride * x.stride(3)}, to.from(0, begin),
                  channels, end - begin);
    }
    for (const ops::Range padding : {ops::Range{0, begin}, ops::Range{end, length}}) {
      if (padding.begin == padding.end) continue;
      for (int64_t channel = 0; channel < channels; ++channel) {
        for (int64_t i = padding.begin; i < padding.end; ++i) to(channel, i) = 0;
      }
    }
  }
};

/// sums = weights [Rows][depth] times the panel whose row k starts at x + shifts[k].
template <int Rows>
__attribute__((noinline)) void shifted_tile(const float* weights, const float* x,
                                            std::span<const int64_t> shifts,
                                            float (*sums)[kPanel]) {
  const int64_t depth = std::ssize(shifts);
  Floats totals[Rows][kPanelVectors] = {};
  MELISMA_PRAGMA(GCC unroll 3)
  for (int64_t k = 0; k < depth; ++k) {
    Floats columns[kPanelVectors];
    MELISMA_UNROLL
    for (int v = 0; v < kPanelVectors; ++v) columns[v] = load(x + shifts[k] + v * kLanes);
    MELISMA_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const Floats weight = splat(weights[r * depth + k]);
      MELISMA_UNROLL
      for (int v = 0; v < kPanelVectors; ++v) totals[r][v] = fma(weight, columns[v], totals[r][v]);
    }
  }
  MELISMA_UNROLL
  for (int r = 0; r < Rows; ++r) {
    MELISMA_UNROLL
    for (int v = 0; v < kPanelVectors; ++v) store(totals[r][v], sums[r] + v * kLanes);
  }
}

/// At a stride of 1, with a padded image's rows laid end to end, each tap sees the same line
/// shifted. So nothing is copied for each tap, at the price of results between the rows.
class ShiftedConvolution {
 public:
  explicit ShiftedConvolution(const Patches& patches)
      : patches_(patches),
        pitch_(patches.out_width + (patches.kernel_columns - 1) * patches.horizontal.dilation),
        reach_(shift_of(patches.taps() - 1)) {}

  bool pays() const {
    // A single row saves less copying, so a task's lines must stay in the L2 cache.
    const bool saves =
        patches_.kernel_rows > 1 || (patches_.taps() > 1 && patches_.x.extent(1) <= 256 &&
                                     patches_.out_width >= kTaskPositions);
    return saves && patches_.vertical.stride == 1 && patches_.horizontal.stride == 1 &&
           4 * pitch_ <= 5 * patches_.out_width && reach_ <= 4 * kTaskPositions;
  }

  /// Both are contiguous.
  void compute(Context& context, const Tensor& weights, const Tensor& out) const {
    const int64_t channels = patches_.x.extent(1);
    // An odd number of cache lines, so that the channels do not compete for a set.
    const int64_t line = (divide_up(kTaskPositions + reach_, 16) | 1) * 16;
    std::vector<int64_t> shifts(channels * patches_.taps());
    for (int64_t k = 0; k < std::ssize(shifts); ++k)
      shifts[k] = k / patches_.taps() * line + shift_of(k % patches_.taps());
    const int64_t positions = (out.extent(2) - 1) * pitch_ + patches_.out_width;
    const int64_t pieces = divide_up(positions, kTaskPositions);
    const int64_t outputs = out.extent(1), tiles = divide_up(outputs, std::ssize(kTiles));
    const Scratch scratch = context.scratch(channels * line * sizeof(float));
    context.parallel_for(out.extent(0) * pieces, [&](int64_t task, int thread) {
      const int64_t image = task / pieces, first = task % pieces * kTaskPositions;
      const int64_t count = std::min(kTaskPositions, positions - first);
      auto* lines = scratch.of<float>(thread);
      pad(image, first, round_up(count, kPanel) + reach_, {lines, line});
      for (int64_t tile = 0; tile < tiles; ++tile) {
        const int64_t output = outputs * tile / tiles, rows = outputs * (tile + 1) / tiles - output;
        const Matrix<float> planes = {
            data<float>(out) + image * out.stride(0) + output * out.stride(1), out.stride(1)};
        for (int64_t i = 0; i < count; i += kPanel) {
          alignas(64) float sums[kTiles.size()][kPanel];
          kTiles[rows - 1](data<float>(weights) + output * shifts.size(), lines + i, shifts, sums);
          unpad({sums[0], kPanel}, rows, first + i, std::min<int64_t>(kPanel, count - i), planes);
        }
      }
    });
  }

 private:
  static constexpr int64_t kTaskPositions = 512;
  static constexpr std::array kTiles = {&shifted_tile<1>, &shifted_tile<2>, &shifted_tile<3>,
                                        &shifted_tile<4>, &shifted_tile<5>, &shifted_tile<6>};

  int64_t shift_of(int64_t tap) const {
    return tap / patches_.kernel_columns * patches_.vertical.dilation * pitch_ +
           tap % patches_.kernel_columns * patches_.horizontal.dilation;
  }

  /// Calls body(done, row, column, length) for the part that each row has of `count` positions.
  template <class Body>
  void for_each_row(int64_t first, int64_t count, const Body& body) const {
    for (int64_t done = 0, length = 0; done < count; done += length) {
      const int64_t column = (first + done) % pitch_;
      length = std::min(count - done, pitch_ - column);
      body(done, (first + done) / pitch_, column, length);
    }
  }

  void pad(int64_t image, int64_t first, int64_t count, Matrix<float> lines) const {
    const Tensor& x = patches_.x;
    for_each_row(first, count, [&](int64_t done, int64_t row, int64_t column, int64_t length) {
      patches_.gather_line(data<float>(x) + image * x.stride(0), x.extent(1),
                           row - patches_.vertical.padding, column - patches_.horizontal.padding,
                           length, lines.from(0, done));
    });
  }

  void unpad(Matrix<const float> sums, int64_t rows, int64_t first, int64_t count,
             Matrix<float> planes) const {
    const int64_t width = patches_.out_width;
    for_each_row(first, count, [&](int64_t done, int64_t row, int64_t column, int64_t length) {
      if (column >= width) return;
      copy_matrix(sums.from(0, done), planes.from(0, row * width + column), rows,
                  std::min(length, width - column));
    });
  }

  const Patches& patches_;
  int64_t pitch_;  // From one padded row to the next.
  int64_t reach_;  // From the first tap to the last.
};

}  // namespace

void run(Context& context, const calls::Im2col& call) {
  constexpr int64_t kPositions = 64;
  constexpr int64_t kCachedDepth = 256;
  const Tensor x = as_type(context, call.x, DType::f32);
  const Patches patches = {
      x, call.kernel_rows, call.kernel_columns, call.vertical, call.horizontal, call.out.extent(2)};
  const View out(call.out);
  const int64_t positions = out.shape[1] * out.shape[2], strips = divide_up(positions, kPositions);
  const int64_t taps = patches.taps(), channels_at_once = divide_up(kCachedDepth, taps);
  const int64_t block_size = channels_at_once * taps * kPositions;
  const Scratch scratch = context.scratch(2 * block_size * sizeof(float));
  context.parallel_for(x.extent(0) * strips, [&](int64_t task, int thread) {
    const int64_t image = task / strips, position = task % strips * kPositions;
    const int64_t count = std::min(kPositions, positions - position);
    float* gathered = scratch.of<float>(thread);
    float* turned = gathered + block_size;
    for (int64_t channel = 0; channel < x.extent(1); channel += channels_at_once) {
      const ops::Range channels = {channel, std::min(x.extent(1), channel + channels_at_once)};
      const int64_t depth = (channels.end - channel) * taps;
      patches.gather(image, channels, position, count, {gathered, kPositions});
      copy_matrix({gathered, 1, kPositions}, {turned, depth}, count, depth);
      for (int64_t i = 0; i < count; ++i) {
        Run::in_row(out, image * positions + position + i, channel * taps)
            .write(turned + i * depth, depth);
      }
    }
  });
}

void run(Context& context, const calls::Conv& call) {
  const Tensor x = as_type(context, call.x, DType::f32);
  const Tensor weights = as_type(context, call.weights, DType::f32, call.weights.is_contiguous());
  const Patches patches = {
      x, weights.extent(2), weights.extent(3), call.vertical, call.horizontal, call.out.extent(3)};
  const int64_t outputs = weights.extent(0), channels = x.extent(1);
  compute_as_type(context, call.out, DType::f32, call.out.is_contiguous(), [&](const Tensor& out) {
    if (const ShiftedConvolution shifted(patches); shifted.pays())
      return shifted.compute(context, weights, out);
    const FloatProduct product(weights.reshape({outputs, channels * patches.taps()}),
                               out.reshape({x.extent(0), outputs, out.extent(2) * out.extent(3)}));
    product.compute(
        context, [&](int64_t image, int64_t position, int64_t count, FloatProduct::Panel* panel) {
          patches.gather(image, {0, channels}, position, count, {panel->values[0], kPanel});
        });
  });
}

MELISMA_KERNELS_END
