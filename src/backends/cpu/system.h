// What the back ends ask of the operating system.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

namespace melisma::cpu {

/// Memory aligned to 64 bytes. Large blocks ask for huge pages, and cost nothing until touched.
std::shared_ptr<void> allocate_aligned(size_t size);
int64_t physical_memory();

// system_linux.cpp and system_macos.cpp define the rest.

void ask_for_huge_pages(void* start, size_t size);
void forgo_huge_pages(void* start, size_t size);
/// On Linux the cores of the affinity mask, limited by the cgroup's quota; on macOS the performance
/// cores.
int usable_cores();
/// In bytes: the physical memory, on Linux limited by the cgroup.
int64_t usable_memory();
std::string processor_name();
bool has_arm_dot_product();
/// Whether the system now saves the registers of Intel's matrix unit for this process.
bool ask_for_amx();
/// False only if the system shows no GPU, which it can tell without loading a driver.
bool may_have_gpu();

/// Linux only. The tightest quota, in cores and rounded up, of the process's cgroups (version 1 or
/// 2) and their ancestors, as the files under `root` tell it.
std::optional<int> cgroup_core_quota(const std::filesystem::path& root = "/");
/// Likewise the tightest limit on memory, in bytes.
std::optional<int64_t> cgroup_memory_limit(const std::filesystem::path& root = "/");

}  // namespace melisma::cpu
