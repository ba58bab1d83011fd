#pragma once

#include <span>

#include "melisma/device.h"

namespace melisma::report {

/// Compares the speaker networks, with random weights, with the CPU's in f32, and times them in f16
/// on so many windows of the speech. Says whether they agreed.
bool try_speaker_networks(const Device& device, std::span<const float> speech, int64_t windows);

}  // namespace melisma::report
