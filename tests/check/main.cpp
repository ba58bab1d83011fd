// operator_check: the case table with nothing but the operator library behind it, for emulators
// and for work on one kernel.
//
//   operator_check [--device D] [--isa NAME] [--threads N] [--small | --medium]
//                  [--most-per-operator N] [--no-fast-paths] [PART OF A NAME]
#include <iostream>
#include <string>

#include "backends/devices.h"
#include "check/check.h"
#include "core/backend.h"
#include "melisma/error.h"

int main(int argc, char** argv) try {
  using namespace melisma;
  std::string name = "cpu";
  DeviceOptions device_options;
  check::CheckOptions options;
  bool has_fast_paths = true;
  for (int i = 1; i < argc; ++i) {
    const std::string word = argv[i];
    const bool has_value = i + 1 < argc;
    if (word == "--device" && has_value) {
      name = argv[++i];
    } else if (word == "--isa" && has_value) {
      device_options.cpu_isa = argv[++i];
    } else if (word == "--threads" && has_value) {
      device_options.threads = std::stoi(argv[++i]);
    } else if (word == "--most-per-operator" && has_value) {
      options.most_per_operator = std::stoi(argv[++i]);
    } else if (word == "--no-fast-paths") {
      has_fast_paths = false;
    } else if (word == "--small" || word == "--medium") {
      options.largest = word == "--small" ? check::Size::small : check::Size::medium;
    } else {
      options.filter = word;
    }
  }
  const Device device = open_unchecked(name, device_options);
  for (const FastPathState& path : device.backend().fast_paths()) {
    device.backend().enable_fast_path(path.name, has_fast_paths);
  }
  // To the library an instruction set is only a cap, and a slower one must not pass in its name.
  const std::string& isa = device_options.cpu_isa;
  if (!isa.empty() && device.info().description.find(", " + isa + ",") == std::string::npos) {
    throw Error(ErrorKind::device, "expected " + isa + ", got " + device.info().description);
  }
  return check::check_device(device, options, std::cout).ok() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "operator_check: " << error.what() << '\n';
  return 2;
}
