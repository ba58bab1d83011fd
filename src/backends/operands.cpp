#include "backends/operands.h"

#include <limits>

#include "melisma/ops.h"

namespace melisma {
namespace {

Tensor moved_to(const Device& device, const Tensor& tensor) {
  std::vector<std::byte> bytes(tensor.count() * size_of(tensor.dtype()));
  tensor.download(bytes);
  Tensor moved = Tensor::empty(device, tensor.shape(), tensor.dtype());
  moved.upload(bytes);
  return moved;
}

}  // namespace

Tensor Operands::upload(const Shape& shape, DType dtype, std::span<const float> values) const {
  const Tensor converted = Tensor::empty(cpu_, shape, dtype);
  ops::copy(Tensor::from(cpu_, shape, values), converted);
  return moved_to(device_, converted);
}

Tensor Operands::input(const Shape& shape, DType dtype, float low, float high) {
  std::uniform_real_distribution<float> spread(low, high);
  std::vector<float> values(shape.count());
  for (float& value : values) value = spread(random_);
  return upload(shape, dtype, values);
}

Tensor Operands::indices(const std::vector<int32_t>& values) const {
  return Tensor::from(device_, {std::ssize(values)}, values);
}

Tensor Operands::output(const Shape& shape, DType dtype) {
  const std::vector<float> nans(shape.count(), std::numeric_limits<float>::quiet_NaN());
  return result(upload(shape, dtype, nans));
}

std::vector<std::vector<float>> Operands::read_results() const {
  std::vector<std::vector<float>> all;
  for (const Tensor& result : results_) {
    if (result.dtype() == DType::i32) {
      std::vector<int32_t> integers(result.count());
      result.download(std::as_writable_bytes(std::span(integers)));
      all.emplace_back(integers.begin(), integers.end());
    } else {
      all.push_back(moved_to(cpu_, result).to_floats());
    }
  }
  return all;
}

}  // namespace melisma
