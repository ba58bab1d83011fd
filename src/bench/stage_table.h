// What a model needs in order to time its stages. It is all in this header, so that the library
// does not link the benchmarks.
#pragma once

#include <cmath>
#include <functional>
#include <string_view>

#include "bench/ceilings.h"

namespace melisma::bench {

/// The f32 operations of an exponential, with its share of a softmax or an activation.
inline constexpr double kExponential = 24;

class StageTable {
 public:
  StageTable(const Ceilings& ceilings, ops::Precision precision)
      : ceilings_(ceilings), precision_(precision) {}
  virtual ~StageTable() = default;

  /// Times `issue`, and writes that beside its floor in seconds and what bounds it.
  virtual void line(std::string_view stage, double floor, std::string_view bound,
                    const std::function<void()>& issue) = 0;
  /// Values from -1 to 1, on the model's device.
  virtual Tensor random(const Shape& shape, DType dtype) const = 0;
  Tensor random(const Shape& shape) const { return random(shape, DType::f32); }

  // The parts of a floor.

  double f32_seconds(double operations) const { return operations / ceilings_.f32_operations; }
  /// At the model's precision.
  double product_seconds(double multiply_adds) const {
    return 2 * multiply_adds / (is_int8() ? ceilings_.int8_operations : ceilings_.f32_operations);
  }
  /// Of values that are held at the model's precision.
  double reading_seconds(double values) const {
    const double bytes = precision_ == ops::Precision::f16 ? 2 : 4;
    return values * (is_int8() ? 1 : bytes) / ceilings_.read_bytes;
  }
  /// A real FFT is 2.5 n log2 n operations, and the window, the power and the bank 3.5 n.
  double mel_seconds(double frames, double nfft, double mels) const {
    return f32_seconds(frames * (nfft * (2.5 * std::log2(nfft) + 3.5) + mels * kExponential));
  }
  bool is_int8() const { return precision_ == ops::Precision::int8; }

 private:
  Ceilings ceilings_;
  ops::Precision precision_;
};

}  // namespace melisma::bench
