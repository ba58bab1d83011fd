#pragma once

#include "melisma/device.h"

namespace melisma {

/// Compares each family of a device's portable kernels with the CPU, and throws Error (device) if
/// one differs. Then does the same for each fast path, and switches off, with a warning, any that
/// differs, fails or cannot be reached.
void check_first_use(const Device& device, const WarningHandler& warn);

}  // namespace melisma
