// A step is too short to share between threads: its time is that of reading the weights from L2.
#include <algorithm>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/rows.h"
#include "backends/cpu/kernels/vector_math.h"

MELISMA_KERNELS_BEGIN
namespace {

constexpr int kGates = 4;

MELISMA_INLINE Floats centred_sigmoid(Floats x) { return 2 * sigmoid(2 * x) - 1; }  // tanh

/// sums = inputs + weights [kGates * hidden, hidden] times h, for kGates rows at a time.
void add_products(const float* inputs, const float* weights, const float* h, int64_t hidden,
                  float* sums) {
  for (int64_t row = 0; row < kGates * hidden; row += kGates, weights += kGates * hidden) {
    Floats partial[kGates] = {};
    int64_t i = 0;
    for (; i + kLanes <= hidden; i += kLanes) {
      MELISMA_UNROLL
      for (int r = 0; r < kGates; ++r) {
        partial[r] = fma(load(weights + r * hidden + i), load(h + i), partial[r]);
      }
    }
    MELISMA_UNROLL
    for (int r = 0; r < kGates; ++r) {
      float sum = sum_across(partial[r])[0];
      for (int64_t j = i; j < hidden; ++j) sum += weights[r * hidden + j] * h[j];
      sums[row + r] = inputs[row + r] + sum;
    }
  }
}

/// Moves a vector of cells on, and returns their h. gate(i) reads the sums of gate i.
template <class Gate>
MELISMA_INLINE Floats advance_cells(const Gate& gate, Floats& cells) {
  cells = fma(sigmoid(gate(1)), cells, sigmoid(gate(0)) * centred_sigmoid(gate(2)));
  return sigmoid(gate(3)) * centred_sigmoid(cells);
}

}  // namespace

void run(Context& context, const calls::Lstm& call) {
  const int64_t hidden = call.state.extent(1);
  // Every array has room for a last whole vector, whose spare lanes are never copied out.
  const int64_t padded = round_up(hidden, kLanes);
  const int64_t floats = (2 + kGates) * padded;
  float* const h = context.scratch(floats * sizeof(float)).of<float>(0);
  float* const c = h + padded;
  float* const sums = c + padded;
  float* const state = data<float>(call.state);
  std::fill_n(h, floats, 0.0F);
  std::copy_n(state, hidden, h);
  std::copy_n(state + hidden, hidden, c);

  for (int64_t step = 0; step < call.out.extent(0); ++step) {
    add_products(data<float>(call.gates) + step * call.gates.stride(0), data<float>(call.recurrent),
                 h, hidden, sums);
    for (int64_t i = 0; i < hidden; i += kLanes) {
      Floats cells = load(c + i);
      store(advance_cells([&](int gate) { return load(sums + gate * hidden + i); }, cells), h + i);
      store(cells, c + i);
    }
    std::copy_n(h, hidden, data<float>(call.out) + step * call.out.stride(0));
  }
  std::copy_n(h, hidden, state);
  std::copy_n(c, hidden, state + hidden);
}

void run(Context& context, const calls::LstmStep& call) {
  const int64_t hidden = call.c.extent(1);
  const Elements out(call.h);
  context.parallel_ranges(call.c.extent(0), 8, [&](int64_t begin, int64_t end, int /*thread*/) {
    for (int64_t row = begin; row < end; ++row) {
      if (call.active && data<int32_t>(call.active)[row * call.active.stride(0)] == 0) continue;
      const float* sums = data<float>(call.gates) + row * call.gates.stride(0);
      float* c = data<float>(call.c) + row * call.c.stride(0);
      for (int64_t i = 0; i < hidden; i += kLanes) {
        const int64_t count = std::min<int64_t>(kLanes, hidden - i);
        const auto read = [&](const float* x) {
          return count == kLanes ? load(x + i) : load_first(x + i, count);
        };
        Floats cells = read(c);
        float h[kLanes];
        store(advance_cells([&](int gate) { return read(sums + gate * hidden); }, cells), h);
        count == kLanes ? store(cells, c + i) : store_first(cells, c + i, count);
        out.write(row * call.h.stride(0) + i, count, h);
      }
    }
  });
}

MELISMA_KERNELS_END
