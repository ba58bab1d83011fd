#pragma once

#include <filesystem>
#include <iosfwd>
#include <optional>

#include "melisma/ops.h"

namespace melisma::bench {

/// Writes the device's ceilings, then a line for each stage of a model: its time, and the least
/// time that the ceilings allow for its arithmetic or its reads.
void bench_stages(const std::filesystem::path& model, const Device& device,
                  std::optional<ops::Precision> precision, std::ostream& report);

}  // namespace melisma::bench
