// The check at first use against faults in the real CUDA back end, which its emulator plants.
#include "core/backend.h"
#include "pipeline/on_device/comparison.h"

namespace melisma::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Emulator : public testing::Test {
 protected:
  ~Emulator() override { unsetenv("MELISMA_EMULATOR_FAULT"); }

  Device open_with_fault(const char* kernel, const char* name) {
    setenv("MELISMA_EMULATOR_FAULT", kernel, 1);
    return Device::open(name,
                        {.on_warning = [&](const std::string& line) { warnings.push_back(line); }});
  }

  std::vector<std::string> warnings;
};

TEST_F(Emulator, AFaultyFastPathIsSwitchedOffAndTheOthersStayOn) {
  const Device device = open_with_fault("flash_attention", "cuda");
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("'flash_attention' is switched off")));
  for (const FastPathState& path : device.backend().fast_paths()) {
    EXPECT_EQ(path.enabled, path.name != "flash_attention") << path.name;
  }
}

TEST_F(Emulator, AFaultyPortableKernelIsAnErrorWhenNamedAndIsPassedOverByAuto) {
  EXPECT_THAT([&] { open_with_fault("layer_norm", "cuda"); },
              testing::ThrowsMessage<Error>(HasSubstr("cuda:0 failed its check in operators")));
  EXPECT_NE(open_with_fault("layer_norm", "auto").info().name, "cuda:0");
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("passing over cuda:0")));
}

}  // namespace
}  // namespace melisma::test
