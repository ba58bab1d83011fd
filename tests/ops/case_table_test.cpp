#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <set>
#include <sstream>

#include "backends/cpu/isa.h"
#include "check/check.h"
#include "check/intercepted_cpu.h"

namespace melisma::check {
namespace {

std::vector<std::string> isa_names() {
  std::vector<std::string> names;
  for (const cpu::Isa& isa : cpu::usable_isas()) names.emplace_back(isa.name);
  return names;
}

void expect_to_pass(const Device& device, Size largest) {
  std::ostringstream report;
  const CheckSummary summary = check_device(device, {.largest = largest}, report);
  EXPECT_TRUE(summary.ok()) << report.str();
  std::cout << device.info().description << ": " << summary.passed << " cases passed\n";
}

/// Work is divided among threads by the same code for every instruction set.
TEST(FastestKernels, PassOnOneThread) { expect_to_pass(Device::open("cpu", {1}), Size::medium); }

using CaseTable = testing::TestWithParam<std::string>;

/// scripts/checks/operator-cases asks for the large ones.
TEST_P(CaseTable, PassesOnThreeThreads) {
  const bool has_large = std::getenv("MELISMA_TEST_LARGE_CASES") != nullptr;
  expect_to_pass(Device::open("cpu", {3, GetParam()}), has_large ? Size::large : Size::medium);
}

INSTANTIATE_TEST_SUITE_P(Cpu, CaseTable, testing::ValuesIn(isa_names()));

TEST(Amx, GivesTheVectorKernelsResultsToTheBit) {
  if (!cpu::usable_isas().back().uses_amx) GTEST_SKIP() << "this processor has no AMX";
  const auto product = [](const char* isa, int64_t rows) {
    const Device device = Device::open("cpu", {2, isa});
    const auto waves = [&](int64_t count) {
      std::vector<float> values(count * 600);
      for (size_t i = 0; i < values.size(); ++i)
        values[i] = std::sin(static_cast<float>(i * count));
      return Tensor::from(device, {count, 600}, values);
    };
    const Tensor out = Tensor::empty(device, {rows, 130});
    ops::linear(waves(rows), ops::pack(waves(130), ops::Precision::int8), out);
    return out.to_floats();
  };
  for (const int64_t rows : {5, 16, 17, 193, 3100})
    EXPECT_TRUE(product("amx", rows) == product("avx512-vnni", rows)) << rows;
}

TEST(SmallCases, ReachEveryKindOfCall) {
  std::set<size_t> kinds;
  const auto note = [&](const calls::Call& call, Backend& cpu) {
    kinds.insert(call.index());
    cpu.run(call);
  };
  expect_to_pass(Device(std::make_shared<InterceptedCpu>(DeviceInfo{"cpu", "watched"}, true, note)),
                 Size::small);
  EXPECT_EQ(kinds.size(), std::variant_size_v<calls::Call>);
}

}  // namespace
}  // namespace melisma::check
