#pragma once

#include <functional>

#include "melisma/tensor.h"

namespace melisma::bench {

/// Seconds for one call of `issue`, until the device has done it: the best of at least five samples
/// taken over `duration` seconds. Calls are issued back to back until a sample lasts a millisecond.
double best_seconds(const Device& device, const std::function<void()>& issue,
                    double duration = 0.15);

/// Values spread evenly over [low, high), the same on every call.
Tensor random_tensor(const Device& device, const Shape& shape, DType dtype = DType::f32,
                     float low = -1, float high = 1);

}  // namespace melisma::bench
