// The commands that list, test and time devices.
#include <algorithm>
#include <array>
#include <iostream>

#include "backends/devices.h"
#include "bench/operators.h"
#include "check/check.h"
#include "commands.h"
#include "core/fail.h"
#include "model_flags.h"
#include "models/bench/stages.h"

namespace melisma::cli {

int devices_command(Flags& flags) {
  if (!flags.parse()) return kSuccess;
  for (const DeviceInfo& device : Device::available()) {
    fmt::print("{:9} {}\n", device.name, device.description);
  }
  return kSuccess;
}

int check_command(Flags& flags) {
  ModelChoice choice;
  check::CheckOptions options;
  flags.text("--filter TEXT", "Only cases whose name holds this, such as an operator's",
             options.filter);
  choice.declare_only(flags, {"device", "threads"});
  if (!flags.parse()) return kSuccess;
  const Device device = open_unchecked(choice.options.device_name, choice.options.device);
  const check::CheckSummary summary = check::check_device(device, options, std::cout);
  if (summary.passed == 0 && summary.failed.empty()) {
    fail(ErrorKind::invalid_argument, "--filter: no case's name holds '{}'", options.filter);
  }
  return summary.ok() ? kSuccess : kFailure;
}

int bench_command(Flags& flags) {
  bool operators = false;
  std::string filter;
  ModelChoice model;
  flags.toggle("--operators", "Time each operator beside its floor on the device", operators);
  flags.text("--filter TEXT", "Only operators whose line holds this", filter);
  model.declare(flags, {"batch_size", "speaker_model"});
  if (!flags.parse()) return kSuccess;
  const bool chooses_model =
      model.fp16 ||
      std::ranges::any_of(std::array{"--model", "--model-dir", "--offline", "--precision"},
                          [&](const char* name) { return flags.was_given(name); });
  if (operators ? chooses_model : !filter.empty()) {
    fail(ErrorKind::invalid_argument,
         "bench: --filter goes with --operators, and a model's flags do not");
  }
  Console console;
  const Device device = model.open_device(console);
  if (operators) {
    bench::bench_operators(device, std::cout, filter);
  } else {
    const std::optional<ops::Precision> precision = model.precision_on(device, console);
    bench::bench_stages(model.fetch(console), device, precision, std::cout);
  }
  return kSuccess;
}

}  // namespace melisma::cli
