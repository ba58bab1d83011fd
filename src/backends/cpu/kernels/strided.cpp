#include "backends/cpu/kernels/strided.h"

MELISMA_KERNELS_BEGIN
namespace {

/// Within each four lanes, interleaves two lanes of a and b, from lane First.
template <int First, size_t... Lane>
MELISMA_INLINE Floats zip(Floats a, Floats b, std::index_sequence<Lane...> /*lanes*/) {
  return __builtin_shufflevector(a, b,
                                 (Lane / 4 * 4 + First + Lane % 4 / 2 + Lane % 2 * kLanes)...);
}

constexpr auto kEachLane = std::make_index_sequence<kLanes>{};

/// from[0], from[2], and so on. It reads nothing past the last of them.
template <size_t... Lane>
MELISMA_INLINE Floats load_every_second(const float* from, std::index_sequence<Lane...> /*lanes*/) {
  return __builtin_shufflevector(load(from), load(from + kLanes - 1),
                                 (2 * Lane + (2 * Lane < kLanes ? 0 : 1))...);
}

/// Squares of four lanes are turned by interleaving, which takes x86 fewer instructions.
MELISMA_INLINE void transpose_tile(const float* from, int64_t from_stride, float* to,
                                   int64_t to_stride) {
  Floats rows[kLanes];
  MELISMA_UNROLL
  for (int row = 0; row < kLanes; row += 4) {
    const float* first = from + row * from_stride;
    const Floats a = load(first), b = load(first + from_stride);
    const Floats c = load(first + 2 * from_stride), d = load(first + 3 * from_stride);
    const Floats ac_low = zip<0>(a, c, kEachLane), ac_high = zip<2>(a, c, kEachLane);
    const Floats bd_low = zip<0>(b, d, kEachLane), bd_high = zip<2>(b, d, kEachLane);
    rows[row] = zip<0>(ac_low, bd_low, kEachLane);
    rows[row + 1] = zip<2>(ac_low, bd_low, kEachLane);
    rows[row + 2] = zip<0>(ac_high, bd_high, kEachLane);
    rows[row + 3] = zip<2>(ac_high, bd_high, kEachLane);
  }
  if constexpr (kLanes > 4) transpose<std::min(4, kLanes / 2)>(rows);
  MELISMA_UNROLL
  for (int row = 0; row < kLanes; ++row) store(rows[row], to + row * to_stride);
}

/// The start of the vector that covers `index`: the last one moves back to fit.
int64_t fitted(int64_t index, int64_t extent) { return std::min(index, extent - kLanes); }

}  // namespace

void Run::copy_to(float* to, int64_t count) const {
  with_floating(dtype, [&](auto* type) {
    const auto* from = static_cast<decltype(type)>(start) + offset;
    if (step == 1) return convert(from, to, count);
    for (int64_t i = 0; i < count; ++i) to[i] = to_float(from[i * step]);
  });
}

void Run::write(const float* from, int64_t count) const {
  if (from == place(nullptr)) return;
  with_floating(dtype, [&]<class T>(T* /*type*/) {
    T* to = static_cast<T*>(start) + offset;
    if (step == 1) return convert(from, to, count);
    for (int64_t i = 0; i < count; ++i) to[i * step] = from_float<T>(from[i]);
  });
}

void copy_matrix(Matrix<const float> from, Matrix<float> to, int64_t rows, int64_t columns) {
  if (to.column_stride != 1 && to.row_stride == 1) {
    return copy_matrix(from.transposed(), to.transposed(), columns, rows);
  }
  const bool stores_vectors = to.column_stride == 1 && columns >= kLanes;
  const auto copy_rows = [&](const auto& read) {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t next = 0; next < columns; next += kLanes) {
        const int64_t column = fitted(next, columns);
        store(read(&from(row, column)), &to(row, column));
      }
    }
  };
  if (stores_vectors && from.column_stride == 1) {
    copy_rows([](const float* x) { return load(x); });
  } else if (stores_vectors && from.column_stride == 2) {
    copy_rows([](const float* x) { return load_every_second(x, kEachLane); });
  } else if (stores_vectors && from.row_stride == 1 && rows >= kLanes) {
    for (int64_t next_row = 0; next_row < rows; next_row += kLanes) {
      for (int64_t next = 0; next < columns; next += kLanes) {
        const int64_t row = fitted(next_row, rows), column = fitted(next, columns);
        transpose_tile(&from(row, column), from.column_stride, &to(row, column), to.row_stride);
      }
    }
  } else {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) to(row, column) = from(row, column);
    }
  }
}

MELISMA_KERNELS_END
