// Small calls of every kernel family, as the models issue them, for comparing a device with the
// CPU.
#pragma once

#include <random>
#include <span>
#include <string_view>
#include <vector>

#include "melisma/tensor.h"

namespace melisma {

/// Makes the same operands on any device, and reads results, by transfers alone: no kernel of the
/// device has a part in judging another.
class Operands {
 public:
  Operands(Device device, Device cpu) : device_(std::move(device)), cpu_(std::move(cpu)) {}

  const Device& device() const { return device_; }
  /// Spread evenly over [low, high).
  Tensor input(const Shape& shape, DType dtype = DType::f32, float low = -1, float high = 1);
  Tensor indices(const std::vector<int32_t>& values) const;
  /// Makes a contiguous floating or i32 tensor one of the results.
  Tensor result(const Tensor& tensor) { return results_.emplace_back(tensor); }
  /// A result that starts as NaN.
  Tensor output(const Shape& shape, DType dtype = DType::f32);

  std::vector<std::vector<float>> read_results() const;

 private:
  Tensor upload(const Shape& shape, DType dtype, std::span<const float> values) const;

  Device device_;
  Device cpu_;
  std::minstd_rand random_;
  std::vector<Tensor> results_;
};

struct Exercise {
  std::string_view name;
  void (*issue)(Operands& make);
  /// The error allowed, as a share of the largest finite magnitude in each of the CPU's results.
  float tolerance;
  /// Whether any back end has a fast path for such calls.
  bool has_fast_paths = false;
};

std::span<const Exercise> exercises();

}  // namespace melisma
