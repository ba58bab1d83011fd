// The cores that the CPU back end finds on Linux.
#include <gtest/gtest.h>
#include <sched.h>

#include <fstream>

#include "backends/cpu/system.h"

namespace melisma::cpu {
namespace {

namespace fs = std::filesystem;

/// The quota under a root that holds /proc/self/cgroup and these files of /sys/fs/cgroup.
std::optional<int> quota_with(const std::string& membership,
                              std::vector<std::pair<std::string, std::string>> files) {
  const fs::path root = fs::path(testing::TempDir()) / ("cgroups-" + std::to_string(getpid()));
  for (auto& file : files) file.first.insert(0, "sys/fs/cgroup/");
  files.emplace_back("proc/self/cgroup", membership);
  for (const auto& [name, text] : files) {
    fs::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << '\n';
  }
  const std::optional<int> quota = cgroup_core_quota(root);
  fs::remove_all(root);
  return quota;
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
