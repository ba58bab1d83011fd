#pragma once

#include <span>
#include <string_view>

#include "melisma/device.h"

namespace melisma::report {

/// Prints how fast a model of the named shape (`large-v3`, `turbo` or `miniature`) runs in f16 with
/// random weights, at each batch size, beside what the device's measured rates allow.
void time_shape(const Device& device, std::string_view name, std::span<const int> batches);

}  // namespace melisma::report
