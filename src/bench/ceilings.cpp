#include "bench/ceilings.h"

#include <fmt/format.h>

#include <algorithm>

#include "bench/timing.h"
#include "core/arithmetic.h"
#include "core/backend.h"

namespace melisma::bench {
namespace {

constexpr int64_t kRowFloats = 1024;

/// Rows of f32 that take at least `bytes`, with every page in memory.
Tensor filled(const Device& device, int64_t bytes) {
  Tensor tensor = Tensor::empty(device, {divide_up(bytes, kRowFloats * 4), kRowFloats});
  ops::fill(1, tensor);
  return tensor;
}

/// Work a second, or 0 if the back end has no such loop.
double probe_rate(const Device& device, Probe kind, const Tensor& memory = {}) {
  const int64_t work = device.backend().probe(kind, memory);
  if (work == 0) return 0;
  return work / best_seconds(device, [&] { device.backend().probe(kind, memory); });
}

double peak_operations(const Device& device, Probe kind, ops::Precision precision) {
  const double probed = 2 * probe_rate(device, kind);
  return probed > 0 ? probed : linear_rate(device, precision);
}

}  // namespace

double linear_rate(const Device& device, ops::Precision precision) {
  const DType type = precision == ops::Precision::f16 ? DType::f16 : DType::f32;
  double best = 0;
  double seconds = 0;
  for (int64_t side = 256; side <= 4096 && seconds < 0.01; side *= 2) {
    const Tensor x = random_tensor(device, {side, side}, type);
    const Tensor out = Tensor::empty(device, {side, side}, type);
    const ops::PackedWeights weights = ops::pack(x, precision);
    seconds = best_seconds(device, [&] { ops::linear(x, weights, out); });
    best = std::max(best, 2.0 * side * side * side / seconds);
  }
  return best;
}

double copy_bandwidth(const Device& device, int64_t bytes) {
  const Tensor from = filled(device, bytes / 2);
  const Tensor to = filled(device, bytes / 2);
  return 2.0 * from.count() * sizeof(float) / best_seconds(device, [&] { ops::copy(from, to); });
}

double read_bandwidth(const Device& device, int64_t bytes) {
  const double probed = probe_rate(device, Probe::reading, filled(device, bytes));
  return probed > 0 ? probed : copy_bandwidth(device, bytes);
}

Ceilings measure_ceilings(const Device& device) {
  return {.copy_bytes = copy_bandwidth(device, kUncachedBytes),
          .read_bytes = read_bandwidth(device, kUncachedBytes),
          .f32_operations = peak_operations(device, Probe::f32_products, ops::Precision::f32),
          .int8_operations = peak_operations(device, Probe::int8_products, ops::Precision::int8)};
}

std::string to_string(const Ceilings& ceilings) {
  return fmt::format("copy {:.1f} GB/s, read {:.1f} GB/s, f32 {:.0f} GFLOP/s, int8 {:.0f} GOP/s",
                     ceilings.copy_bytes / 1e9, ceilings.read_bytes / 1e9,
                     ceilings.f32_operations / 1e9, ceilings.int8_operations / 1e9);
}

}  // namespace melisma::bench
