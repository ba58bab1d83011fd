// The table of operator cases, run on a device against float64 references.
#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "melisma/device.h"

namespace melisma::check {

enum class Size {
  small,   ///< Quick even on an emulated processor or a simulated GPU.
  medium,  ///< Milliseconds: several tiles and several threads' worth.
  large,   ///< Whisper's own shapes, whose references take up to a second each.
};

struct CheckOptions {
  /// Only cases whose name holds this. A name is the operator's, a colon, then the arguments.
  std::string filter = {};
  Size largest = Size::large;
  /// For a slow simulator: at most this many cases of each operator, evenly spread. 0 is all.
  int most_per_operator = 0;
};

struct CheckSummary {
  int passed = 0;
  /// The names of cases.
  std::vector<std::string> failed;

  bool ok() const { return failed.empty() && passed > 0; }
};

/// Writes a line for each operator, one for each case that fails, one for each fast path, and the
/// totals.
CheckSummary check_device(const Device& device, const CheckOptions& options, std::ostream& report);

}  // namespace melisma::check
