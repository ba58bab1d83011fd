#include "backends/speed.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "core/backend.h"

namespace melisma {

double measure_speed(const Device& device, ops::Precision precision) {
  constexpr double kEnoughSeconds = 0.002;
  const DType type = device.backend().traits().is_host ? DType::f32 : DType::f16;
  const auto filled = [&](const Shape& shape) {
    Tensor tensor = Tensor::empty(device, shape, type);
    ops::fill(0.01F, tensor);
    return tensor;
  };
  double speed = 0;
  for (const auto& [rows, width] :
       {std::pair<int64_t, int64_t>(64, 128), {384, 512}, {1536, 1024}}) {
    const ops::PackedWeights weights = ops::pack(filled({width, width}), precision);
    const Tensor x = filled({rows, width});
    const Tensor out = Tensor::empty(device, x.shape(), type);
    double least = INFINITY;
    for (int run = 0; run < 3; ++run) {  // The first plans, and touches new memory.
      device.synchronize();
      const auto start = std::chrono::steady_clock::now();
      ops::linear(x, weights, out);
      device.synchronize();
      least = std::min(
          least, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
    speed = std::max(speed, static_cast<double>(rows * width * width) / least);
    if (least >= kEnoughSeconds) break;
  }
  return speed;
}

}  // namespace melisma
