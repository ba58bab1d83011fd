// neighbour_dots and merge_rows.
#include <algorithm>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/rows.h"

MELISMA_KERNELS_BEGIN
namespace {

constexpr int64_t kNeighbourTaskRows = 64;

/// In four chains, so that latency does not set the pace.
float dot_of_rows(const float* a, const float* b, int64_t width) {
  Floats chains[4] = {};
  int64_t i = 0;
  for (; i + 4 * kLanes <= width; i += 4 * kLanes) {
    MELISMA_UNROLL
    for (int c = 0; c < 4; ++c)
      chains[c] = fma(load(a + i + c * kLanes), load(b + i + c * kLanes), chains[c]);
  }
  for (; i < width; i += kLanes) {
    const int64_t count = std::min<int64_t>(kLanes, width - i);
    chains[0] = fma(load_first(a + i, count), load_first(b + i, count), chains[0]);
  }
  return sum_across((chains[0] + chains[1]) + (chains[2] + chains[3]))[0];
}

}  // namespace

void run(Context& context, const calls::NeighbourDots& call) {
  const int64_t rows = call.x.extent(0);
  const int64_t width = call.x.extent(1);
  const Elements x(call.x);
  const Scratch scratch = context.scratch(2 * width * sizeof(float));
  context.parallel_ranges(rows, kNeighbourTaskRows, [&](int64_t begin, int64_t end, int thread) {
    auto* spare = scratch.of<float>(thread);
    for (int64_t row = begin; row < end; ++row) {
      const float* own = x.read(row * call.x.stride(0), width, spare);
      float* out = data<float>(call.out) + row * call.out.stride(0);
      const int64_t known = std::min(call.out.extent(1), rows - row);
      for (int64_t k = 0; k < known; ++k)
        out[k] =
            dot_of_rows(own, x.read((row + k) * call.x.stride(0), width, spare + width), width);
      std::fill(out + known, out + call.out.extent(1), 0.0F);
    }
  });
}

void run(Context& context, const calls::MergeRows& call) {
  const int64_t width = call.x.extent(1);
  const int64_t padded = round_up(width, kLanes);
  const Elements x(call.x);
  const Elements out(call.out);
  const auto start_of = [&](int64_t run) {
    return data<int32_t>(call.starts)[run * call.starts.stride(0)];
  };
  const Scratch scratch = context.scratch(2 * padded * sizeof(float));
  const int64_t runs = call.out.extent(0);
  const int64_t grain = divide_up(runs, 1 + call.x.extent(0) / kNeighbourTaskRows);
  context.parallel_ranges(runs, grain, [&](int64_t begin, int64_t end, int thread) {
    auto* sums = scratch.of<float>(thread);
    for (int64_t run = begin; run < end; ++run) {
      const int64_t first = start_of(run);
      const int64_t last = start_of(run + 1);
      if (first < 0 || last < first || last > call.x.extent(0)) {
        write_nan(call.out, run * call.out.stride(0), width);
        continue;
      }
      std::fill_n(sums, padded, 0.0F);
      for (int64_t row = first; row < last; ++row) {
        const float* values = x.read(row * call.x.stride(0), width, sums + padded);
        const Floats weight = splat(data<float>(call.weights)[row * call.weights.stride(0)]);
        for (int64_t i = 0; i < width; i += kLanes) {
          const Floats value =
              i + kLanes <= width ? load(values + i) : load_first(values + i, width - i);
          store(fma(weight, value, load(sums + i)), sums + i);
        }
      }
      out.write(run * call.out.stride(0), width, sums);
    }
  });
}

MELISMA_KERNELS_END
