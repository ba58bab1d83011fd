// The limit on instruction sets that the CPU back end takes from its surroundings.
#include <gtest/gtest.h>

#include <cstdlib>

#include "backends/cpu/isa.h"

namespace melisma::cpu {
namespace {

class IsaCap : public testing::Test {
 protected:
  static constexpr const char* kVariable = "MELISMA_CPU_ISA";

  IsaCap() {
    if (const char* value = std::getenv(kVariable)) original_ = value;
    unsetenv(kVariable);
  }
  ~IsaCap() override { setenv(kVariable, original_.c_str(), 1); }

 private:
  std::string original_;
};

TEST_F(IsaCap, ChoosesTheBestThatIsNoFaster) {
  for (const Isa& isa : usable_isas()) EXPECT_EQ(choose_isa(isa.name).name, isa.name);
  EXPECT_EQ(choose_isa("").name, usable_isas().back().name);
  EXPECT_EQ(choose_isa("neon-dot").name, usable_isas().back().name);
}

TEST_F(IsaCap, ComesFromTheOptionBeforeTheVariable) {
  const Isa& slowest = usable_isas().front();
  const Isa& fastest = usable_isas().back();
  setenv(kVariable, std::string(slowest.name).c_str(), 1);
  EXPECT_EQ(choose_isa("").name, slowest.name);
  EXPECT_EQ(choose_isa(fastest.name).name, fastest.name);
}

TEST_F(IsaCap, RefusesAnUnknownName) {
  EXPECT_THROW(choose_isa("avx3"), Error);
  setenv(kVariable, "avx3", 1);
  EXPECT_THROW(choose_isa(""), Error);
}

}  // namespace
}  // namespace melisma::cpu
