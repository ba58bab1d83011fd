#include "bench/timing.h"

#include <algorithm>
#include <chrono>
#include <random>
#include <vector>

#include "melisma/ops.h"

namespace melisma::bench {

double best_seconds(const Device& device, const std::function<void()>& issue, double duration) {
  const auto sample = [&](int calls) {
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < calls; ++call) issue();
    device.synchronize();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  sample(1);  // Touches memory, wakes threads and compiles kernels.
  int calls = 1;
  double best = sample(calls);
  while (best < 1e-3) best = sample(calls *= 2);
  double spent = best;
  for (int samples = 1; samples < 5 || spent < duration; ++samples) {
    const double seconds = sample(calls);
    best = std::min(best, seconds);
    spent += seconds;
  }
  return best / calls;
}

Tensor random_tensor(const Device& device, const Shape& shape, DType dtype, float low, float high) {
  std::minstd_rand engine;
  std::uniform_real_distribution<float> distribution(low, high);
  std::vector<float> values(shape.count());
  for (float& value : values) value = distribution(engine);
  Tensor tensor = Tensor::empty(device, shape, dtype);
  const auto upload_as = [&]<class T>(T /*type*/) {
    const std::vector<T> converted(values.begin(), values.end());
    tensor.upload(std::as_bytes(std::span(converted)));
  };
  if (dtype == DType::i8) {
    upload_as(int8_t{});
  } else if (dtype == DType::i32) {
    upload_as(int32_t{});
  } else {
    ops::copy(Tensor::from(device, shape, values), tensor);
  }
  return tensor;
}

}  // namespace melisma::bench
