#include <fmt/format.h>

#include "commands.h"
#include "melisma/device.h"

namespace melisma::cli {

int devices_command(Flags& flags) {
  if (!flags.parse()) return kSuccess;
  for (const DeviceInfo& device : Device::available()) {
    fmt::print("{:9} {}\n", device.name, device.description);
  }
  return kSuccess;
}

}  // namespace melisma::cli
