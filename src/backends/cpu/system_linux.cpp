#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <thread>

#include "backends/cpu/system.h"
#include "core/arithmetic.h"

namespace melisma::cpu {
namespace {

namespace fs = std::filesystem;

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

/// Past memory.high a process is not killed, but it crawls.
std::optional<int64_t> memory_limit_of(const fs::path& cgroup) {
  std::optional<int64_t> tightest;
  for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
    int64_t bytes = 0;
    std::ifstream(cgroup / name) >> bytes;
    if (bytes > 0) tightest = std::min(bytes, tightest.value_or(bytes));
  }
  return tightest;
}

/// The least that `limit_of` finds in the process's cgroups of a controller and their ancestors.
template <class Limit>
std::optional<Limit> tightest_limit(const fs::path& root, const std::string& controller,
                                    std::optional<Limit> (*limit_of)(const fs::path&)) {
  std::optional<Limit> tightest;
  std::ifstream membership(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(membership, id, ':') && std::getline(membership, controllers, ':') &&
         std::getline(membership, path)) {
    if (!controllers.empty() &&
        ("," + controllers + ",").find("," + controller + ",") == std::string::npos) {
      continue;
    }
    const fs::path mount = root / "sys/fs/cgroup" / controllers;
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      if (const auto limit = limit_of(mount / group)) {
        tightest = std::min(*limit, tightest.value_or(*limit));
      }
      if (group.empty()) break;
    }
  }
  return tightest;
}

}  // namespace

void ask_for_huge_pages(void* start, size_t size) { madvise(start, size, MADV_HUGEPAGE); }

void forgo_huge_pages(void* start, size_t size) { madvise(start, size, MADV_NOHUGEPAGE); }

std::optional<int> cgroup_core_quota(const fs::path& root) {
  return tightest_limit(root, "cpu", quota_of);
}

std::optional<int64_t> cgroup_memory_limit(const fs::path& root) {
  return tightest_limit(root, "memory", memory_limit_of);
}

int64_t usable_memory() {
  return std::min(physical_memory(), cgroup_memory_limit().value_or(INT64_MAX));
}

int usable_cores() {
  cpu_set_t mask;
  const int cores = sched_getaffinity(0, sizeof mask, &mask) == 0
                        ? CPU_COUNT(&mask)
                        : static_cast<int>(std::thread::hardware_concurrency());
  return std::max(1, std::min(cores, cgroup_core_quota().value_or(cores)));
}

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

bool ask_for_amx() {
#if defined(__x86_64__)
  constexpr int kRequestPermission = 0x1023;  // ARCH_REQ_XCOMP_PERM, since Linux 5.16.
  constexpr int kTileData = 18;
  return syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return false;
#endif
}

bool may_have_gpu() {
  constexpr std::array kNodes = {"/dev/dri", "/dev/nvidiactl", "/dev/dxg", "/dev/mali0",
                                 "/dev/kgsl-3d0"};
  return std::ranges::any_of(kNodes, [](const char* node) { return access(node, F_OK) == 0; });
}

}  // namespace melisma::cpu
