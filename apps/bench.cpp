#include <iostream>

#include "bench/operators.h"
#include "bench/stages.h"
#include "commands.h"
#include "core/fail.h"
#include "model_flags.h"

namespace melisma::cli {

int bench_command(Flags& flags) {
  DeviceChoice device;
  bool operators = false;
  std::string filter;
  ModelChoice model;
  device.declare(flags);
  model.declare(flags);
  flags.toggle("--operators", "Time each operator beside its floor on the device", operators);
  flags.value_into("--filter TEXT", "Only operators whose line holds this", filter);
  if (!flags.parse()) return kSuccess;
  if (operators ? model != ModelChoice() : !filter.empty()) {
    fail(ErrorKind::invalid_argument,
         "bench: --filter goes with --operators, and a model's flags do not");
  }
  Console console;
  const Device opened = device.open(console);
  if (operators) {
    bench::bench_operators(opened, std::cout, filter);
  } else {
    const std::optional<ops::Precision> precision = model.precision_on(opened, console);
    bench::bench_stages(model.fetch(console), opened, precision, std::cout);
  }
  return kSuccess;
}

}  // namespace melisma::cli
