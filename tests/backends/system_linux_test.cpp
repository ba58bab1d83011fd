// The cores and the memory that the CPU back end finds on Linux.
#include <gmock/gmock.h>
#include <sched.h>

#include <fstream>

#include "backends/cpu/system.h"

namespace melisma::cpu {
namespace {

namespace fs = std::filesystem;

using Files = std::vector<std::pair<std::string, std::string>>;

/// What `read` finds under a root that holds /proc/self/cgroup and these files of /sys/fs/cgroup.
template <class Reader>
auto read_with(const Reader& read, const std::string& membership, Files files) {
  const fs::path root = fs::path(testing::TempDir()) / ("cgroups-" + std::to_string(getpid()));
  for (auto& file : files) file.first.insert(0, "sys/fs/cgroup/");
  files.emplace_back("proc/self/cgroup", membership);
  for (const auto& [name, text] : files) {
    fs::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << '\n';
  }
  const auto limit = read(root);
  fs::remove_all(root);
  return limit;
}

std::optional<int> quota_with(const std::string& membership, const Files& files) {
  return read_with(cgroup_core_quota, membership, files);
}

TEST(CgroupMemory, IsTheTightestLimitOfEitherVersion) {
  EXPECT_EQ(read_with(cgroup_memory_limit, "0::/pod/task",
                      {{"pod/memory.max", "8589934592"}, {"pod/task/memory.max", "max"}}),
            int64_t{8} << 30);
  EXPECT_EQ(read_with(cgroup_memory_limit, "0::/", {{"memory.max", "900"}, {"memory.high", "700"}}),
            700);
  EXPECT_EQ(read_with(cgroup_memory_limit, "4:cpu:/a\n3:memory:/a",
                      {{"memory/memory.limit_in_bytes", "9223372036854771712"},
                       {"memory/a/memory.limit_in_bytes", "500"},
                       {"cpu/a/memory.limit_in_bytes", "100"}}),
            500);
  EXPECT_EQ(read_with(cgroup_memory_limit, "0::/", {{"memory.max", "max"}}), std::nullopt);
}

TEST(Allocation, AFailureGivesTheSizeToTheByte) {
  EXPECT_THAT([] { allocate_aligned((size_t{1} << 60U) + 5); },
              testing::ThrowsMessage<std::exception>(
                  testing::HasSubstr("cannot allocate 1152921504606846981 bytes")));
}

TEST(CgroupQuota, IsRoundedUp) {
  EXPECT_EQ(quota_with("0::/", {{"cpu.max", "200000 100000"}}), 2);
  EXPECT_EQ(quota_with("0::/", {{"cpu.max", "250000 100000"}}), 3);
  EXPECT_EQ(quota_with("0::/", {{"cpu.max", "1000 100000"}}), 1);
}

TEST(CgroupQuota, IsTheTightestOfAllAncestors) {
  EXPECT_EQ(quota_with("0::/pod/job:1/task", {{"pod/cpu.max", "800000 100000"},
                                              {"pod/job:1/cpu.max", "150000 50000"},
                                              {"pod/job:1/task/cpu.max", "max 100000"},
                                              {"other/cpu.max", "100000 100000"}}),
            3);
}

// A container may see its own group at the root of the mount, yet be told the host's path to it.
TEST(CgroupQuota, ReadsVersion1) {
  EXPECT_EQ(quota_with("5:cpuset:/a\n4:cpu,cpuacct:/docker/a\n1:name=systemd:/a",
                       {{"cpu,cpuacct/cpu.cfs_quota_us", "400000"},
                        {"cpu,cpuacct/cpu.cfs_period_us", "100000"},
                        {"cpuset/a/cpu.max", "100000 100000"}}),
            4);
}

TEST(CgroupQuota, IsAbsentWhenUnlimitedMissingOrUnreadable) {
  EXPECT_EQ(quota_with("0::/", {{"cpu.max", "max 100000"}}), std::nullopt);
  EXPECT_EQ(quota_with("0::/", {{"cpu.max", "100000 0"}}), std::nullopt);
  EXPECT_EQ(quota_with("0::/a", {}), std::nullopt);
  EXPECT_EQ(quota_with("nonsense", {{"cpu.max", "100000 100000"}}), std::nullopt);
  EXPECT_EQ(
      quota_with("3:cpu:/", {{"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100000"}}),
      std::nullopt);
}

TEST(UsableCores, FollowTheAffinityMask) {
  cpu_set_t original;
  ASSERT_EQ(sched_getaffinity(0, sizeof original, &original), 0);
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  EXPECT_EQ(usable_cores(), 1);
  sched_setaffinity(0, sizeof original, &original);
}

}  // namespace
}  // namespace melisma::cpu
