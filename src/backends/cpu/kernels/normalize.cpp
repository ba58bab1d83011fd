// layer_norm, softmax and standardize_columns.
#include <cfloat>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/row_norm.h"
#include "backends/cpu/kernels/strided.h"
#include "backends/cpu/kernels/vector_math.h"

MELISMA_KERNELS_BEGIN
namespace {

void softmax_row(const float* x, float* out, int64_t width) {
  const float top = row_max(x, width);
  transform(x, out, width, [=](Floats v) { return exp(v - top); });
  const float scale = 1 / sum_of(out, width, 0, [](Floats v) { return v; });
  transform(out, out, width, [=](Floats v) { return v * scale; });
}

/// Calls function(x, out) on each pair of rows, as f32. The two may be the same.
template <class Function>
void map_rows(Context& context, const Tensor& input, const Tensor& output,
              const Function& function) {
  const View x(input), out(output);
  const int64_t width = x.shape[-1];
  const bool converts = x.dtype != DType::f32 || out.dtype != DType::f32;
  const Scratch scratch = context.scratch(converts ? width * sizeof(float) : 0);
  for_each_row(context, x.shape, [&](int64_t row, int thread) {
    float* spare = scratch.of<float>(thread);
    const Run to(out, out.row_offset(row), 1);
    function(Run(x, x.row_offset(row), 1).read(width, spare), to.place(spare));
    to.write(to.place(spare), width);
  });
}

/// Standardises `columns` adjacent columns, at most kLanes.
void standardize_strip(Matrix<const float> x, Matrix<float> out, int64_t rows, int64_t columns,
                       const ops::StandardizeOptions& options) {
  const auto read = [&](int64_t row) {
    return columns == kLanes ? load(&x(row, 0)) : load_first(&x(row, 0), columns);
  };
  // Measured from the first row, a constant column is exactly 0. Measured in units of the column's
  // range, squares neither overflow nor vanish.
  const Floats origin = read(0);
  Floats sum = {}, range = splat(FLT_MIN);
  for (int64_t row = 0; row < rows; ++row) {
    sum += read(row) - origin;
    range = max(range, abs(read(row) - origin));
  }
  const Floats mean = sum / static_cast<float>(rows), unit = 1 / range;
  const auto deviation = [&](int64_t row) { return (read(row) - origin - mean) * unit; };
  Floats squares = {};
  for (int64_t row = 0; row < rows; ++row) squares = fma(deviation(row), deviation(row), squares);
  const auto count = static_cast<float>(options.unbiased ? rows - 1 : rows);
  const Floats inverse = sqrt(count / squares);
  const Floats scale = squares == 0 ? Floats{} : inverse / (1 + options.epsilon * unit * inverse);
  for (int64_t row = 0; row < rows; ++row) {
    const Floats result = deviation(row) * scale;
    columns == kLanes ? store(result, &out(row, 0)) : store_first(result, &out(row, 0), columns);
  }
}

}  // namespace

void run(Context& context, const calls::LayerNorm& call) {
  const float* gain = data<float>(call.gain);
  const float* bias = data<float>(call.bias);
  map_rows(context, call.x, call.out, [&](const float* x, float* out) {
    layer_norm_row(x, gain, bias, out, call.x.extent(-1), call.epsilon);
  });
}

void run(Context& context, const calls::Softmax& call) {
  map_rows(context, call.x, call.out,
           [&](const float* x, float* out) { softmax_row(x, out, call.x.extent(-1)); });
}

void run(Context& context, const calls::StandardizeColumns& call) {
  const View x(call.x), out(call.out);
  const int64_t rows = x.shape[-2], columns = x.shape[-1];
  const int64_t across = divide_up(columns, kLanes);
  const int64_t strips = x.shape.count() / (rows * columns) * across;
  const int64_t grain = round_up(divide_up(kTaskElements, rows * kLanes), 16);
  context.parallel_ranges(strips, grain, [&](int64_t begin, int64_t end, int /*thread*/) {
    for (int64_t strip = begin; strip < end; ++strip) {
      const int64_t column = strip % across * kLanes;
      const auto start = [&](const View& view) {
        return static_cast<float*>(view.start) + view.offset_of(strip / across, x.shape, 2) +
               column;
      };
      standardize_strip({start(x), x.strides[-2]}, {start(out), out.strides[-2]}, rows,
                        std::min<int64_t>(kLanes, columns - column), call.options);
    }
  });
}

MELISMA_KERNELS_END
