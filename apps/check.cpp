#include "check/check.h"

#include <iostream>

#include "backends/devices.h"
#include "commands.h"
#include "core/fail.h"
#include "model_flags.h"

namespace melisma::cli {

int check_command(Flags& flags) {
  DeviceChoice device;
  check::CheckOptions options;
  device.declare(flags);
  flags.value_into("--filter TEXT", "Only cases whose name holds this, such as an operator's",
                   options.filter);
  if (!flags.parse()) return kSuccess;
  const check::CheckSummary summary =
      check::check_device(open_unchecked(device.name, device.options), options, std::cout);
  if (summary.passed == 0 && summary.failed.empty()) {
    fail(ErrorKind::invalid_argument, "--filter: no case's name holds '{}'", options.filter);
  }
  return summary.ok() ? kSuccess : kFailure;
}

}  // namespace melisma::cli
