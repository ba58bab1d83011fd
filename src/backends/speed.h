#pragma once

#include "melisma/ops.h"

namespace melisma {

/// The multiply-adds a second of a product such as an encoder's. It takes some milliseconds, since
/// a slow device is given a small product.
double measure_speed(const Device& device, ops::Precision precision);

}  // namespace melisma
