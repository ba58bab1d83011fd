#include <sys/sysctl.h>

#include <algorithm>
#include <array>
#include <thread>

#include "backends/cpu/system.h"

namespace melisma::cpu {
namespace {

/// Zero where the system has no such setting.
template <class Value>
Value setting(const char* name) {
  Value value{};
  size_t size = sizeof value;
  return sysctlbyname(name, &value, &size, nullptr, 0) == 0 ? value : Value{};
}

}  // namespace

void ask_for_huge_pages(void* /*start*/, size_t /*size*/) {}  // Apple's chips have none.
void forgo_huge_pages(void* /*start*/, size_t /*size*/) {}    // Apple's chips have none.

int usable_cores() {
  // An operator ends with its slowest thread, so efficiency cores are left out.
  const int performance_cores = setting<int>("hw.perflevel0.logicalcpu");
  if (performance_cores > 0) return performance_cores;
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

int64_t usable_memory() { return physical_memory(); }

std::string processor_name() {
  const auto name = setting<std::array<char, 128>>("machdep.cpu.brand_string");
  return name[0] != '\0' ? name.data() : "processor";
}

bool has_arm_dot_product() { return setting<int>("hw.optional.arm.FEAT_DotProd") != 0; }

bool ask_for_amx() { return false; }

bool may_have_gpu() { return true; }

}  // namespace melisma::cpu
