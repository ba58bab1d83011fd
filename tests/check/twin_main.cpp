// Runs the case table on the kernels as compiled with twin_intrinsics.h.
#include <iostream>

#include "backends/cpu/context.h"
#include "check/check.h"
#include "intercepted_cpu.h"

namespace melisma::cpu::twin {
void dispatch(Context&, const calls::Call&);
}

int main(int argc, char** argv) {
  using namespace melisma;
  // Only the avx512-vnni kernels heed it.
  cpu::Context context(3, argc > 1 && std::string_view(argv[1]) == "--amx");
  const Device device(std::make_shared<check::InterceptedCpu>(
      DeviceInfo{"cpu", "VNNI kernels with twins in the place of intrinsics"}, true,
      [&](const calls::Call& call, Backend&) { cpu::twin::dispatch(context, call); }));
  return check::check_device(device, {.largest = check::Size::medium}, std::cout).ok() ? 0 : 1;
}
