#include "bench/operators.h"

#include <map>
#include <ostream>

#include "bench/ceilings.h"
#include "bench/timing.h"
#include "bench/workloads.h"
#include "core/fail.h"

namespace melisma::bench {
namespace {

struct Floor {
  double seconds;
  std::string_view bound;
};

/// The longer of the time to move the bytes and the time to do the arithmetic. Bytes move as fast
/// as they do in a working set of the same size, so a workload that fits a cache is held to that
/// cache.
class Floors {
 public:
  Floors(Device device, const Ceilings& ceilings)
      : device_(std::move(device)), ceilings_(ceilings) {}

  Floor of(const Cost& cost) {
    double& bandwidth = bandwidths_[{cost.bytes, cost.is_reading}];
    if (bandwidth == 0) {
      bandwidth = (cost.is_reading ? read_bandwidth : copy_bandwidth)(device_, cost.bytes);
    }
    const Floor moving = {cost.bytes / bandwidth, cost.is_reading ? "read" : "copy"};
    const double peak = cost.is_int8 ? ceilings_.int8_operations : ceilings_.f32_operations;
    const Floor computing = {2.0 * cost.multiply_adds / peak, cost.is_int8 ? "int8" : "f32"};
    return computing.seconds > moving.seconds ? computing : moving;
  }

 private:
  Device device_;
  Ceilings ceilings_;
  std::map<std::pair<int64_t, bool>, double> bandwidths_;
};

}  // namespace

void bench_operators(const Device& device, std::ostream& report, std::string_view filter) {
  std::vector<Workload> chosen = workloads();
  std::erase_if(chosen, [&](const Workload& w) { return w.name.find(filter) == w.name.npos; });
  if (chosen.empty()) fail(ErrorKind::invalid_argument, "no benchmark is named like '{}'", filter);

  const Ceilings ceilings = measure_ceilings(device);
  report << fmt::format("{}: {}\n{}\n\n{:64} {:>11} {:>11} {:>6} {:>10}\n", device.info().name,
                        device.info().description, to_string(ceilings), "operator", "time, us",
                        "floor, us", "bound", "floor/time");
  Floors floors(device, ceilings);
  for (const Workload& workload : chosen) {
    const auto [seconds, cost] = [&] {  // Its tensors go before the floor is measured.
      const Prepared prepared = workload.prepare(device);
      return std::pair(best_seconds(device, prepared.issue), prepared.cost);
    }();
    const Floor floor = floors.of(cost);
    report << fmt::format("{:64} {:11.2f} {:11.2f} {:>6} {:9.0f}%\n", workload.name, seconds * 1e6,
                          floor.seconds * 1e6, floor.bound, 100 * floor.seconds / seconds)
           << std::flush;
  }
}

}  // namespace melisma::bench
