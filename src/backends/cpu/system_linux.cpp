#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <thread>

#include "backends/cpu/system.h"
#include "core/arithmetic.h"
#include "core/backend.h"
#include "core/fail.h"

namespace melisma::cpu {
namespace {

namespace fs = std::filesystem;

constexpr size_t kHugePage = size_t{2} << 20U;

[[noreturn]] void out_of_memory(size_t size) {
  throw OutOfMemory(fmt::format("cpu: out of memory: cannot allocate {} MB", size >> 20U));
}

std::optional<int> quota_of(const fs::path& cgroup) {
  int64_t quota = 0;  // "max" and -1, which mean none, leave it at or below 0.
  int64_t period = 0;
  if (std::ifstream file(cgroup / "cpu.max"); file) {
    file >> quota >> period;
  } else {
    std::ifstream(cgroup / "cpu.cfs_quota_us") >> quota;
    std::ifstream(cgroup / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return {};
  return static_cast<int>(std::min<int64_t>(divide_up(quota, period), 1 << 20));
}

}  // namespace

std::shared_ptr<void> allocate_aligned(size_t size) {
  if (size < kHugePage) {
    void* memory = nullptr;
    if (posix_memalign(&memory, 64, std::max<size_t>(size, 1)) != 0) out_of_memory(size);
    return {memory, std::free};
  }
  const size_t mapped = size + kHugePage;
  void* start = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) out_of_memory(size);
  void* aligned = start;
  size_t room = mapped;
  std::align(kHugePage, size, aligned, room);
  madvise(aligned, size / kHugePage * kHugePage, MADV_HUGEPAGE);
  return {aligned, [start, mapped](void*) { munmap(start, mapped); }};
}

std::optional<int> cgroup_core_quota(const fs::path& root) {
  std::optional<int> tightest;
  std::ifstream membership(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(membership, id, ':') && std::getline(membership, controllers, ':') &&
         std::getline(membership, path)) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) {
      continue;
    }
    const fs::path mount = root / "sys/fs/cgroup" / controllers;
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      if (const auto quota = quota_of(mount / group)) {
        tightest = std::min(*quota, tightest.value_or(*quota));
      }
      if (group.empty()) break;
    }
  }
  return tightest;
}

int usable_cores() {
  cpu_set_t mask;
  const int cores = sched_getaffinity(0, sizeof mask, &mask) == 0
                        ? CPU_COUNT(&mask)
                        : static_cast<int>(std::thread::hardware_concurrency());
  return std::max(1, std::min(cores, cgroup_core_quota().value_or(cores)));
}

int64_t physical_memory() { return int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE); }

std::string processor_name() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    const size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "processor";
}

bool has_arm_dot_product() {
#if defined(__aarch64__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
}

}  // namespace melisma::cpu
