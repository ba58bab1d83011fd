// Each reason for which CUDA cannot start, or starts slow, has its own message.
#include <cuda.h>

#include "emulated.h"

namespace melisma {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string refusal_with(const char* variable, int value) {
  try {
    open_with(variable, std::to_string(value).c_str());
  } catch (const Error& error) {
    unsetenv(variable);
    return error.what();
  }
  return "";
}

TEST(CudaRequirements, AnOldDriverIsBlamedAndNotTheCard) {
  constexpr int kFirstOfItsMajor = CUDA_VERSION / 1000 * 1000;
  EXPECT_THAT(refusal_with("MELISMA_EMULATOR_DRIVER", kFirstOfItsMajor - 1000 + 40),
              AllOf(HasSubstr("the driver is too old"),
                    HasSubstr(std::to_string(CUDA_VERSION / 1000 - 1) + ".4"),
                    Not(HasSubstr("capability"))));
  EXPECT_EQ(refusal_with("MELISMA_EMULATOR_DRIVER", kFirstOfItsMajor), "");
}

TEST(CudaRequirements, TuringIsTheOldestCard) {
  EXPECT_THAT(refusal_with("MELISMA_EMULATOR_CAPABILITY", 61),
              AllOf(HasSubstr("the card is too old"), HasSubstr("6.1"), Not(HasSubstr("driver"))));
  for (const int capability : {75, 120})
    EXPECT_EQ(refusal_with("MELISMA_EMULATOR_CAPABILITY", capability), "");
}

TEST(CudaRequirements, CodeThatTheDriverWillNotCompileNamesTheCardToBuildFor) {
  EXPECT_THAT(refusal_with("MELISMA_EMULATOR_LOAD_ERROR", CUDA_ERROR_UNSUPPORTED_PTX_VERSION),
              HasSubstr("-DMELISMA_CUDA_ARCHITECTURES=90"));
  EXPECT_THAT(refusal_with("MELISMA_EMULATOR_LOAD_ERROR", CUDA_ERROR_OUT_OF_MEMORY),
              HasSubstr("out of memory"));
}

TEST(CudaRequirements, AStubOrNoCardIsNoFaultOfTheDriver) {
  EXPECT_THAT(refusal_with("MELISMA_EMULATOR_START_ERROR", CUDA_ERROR_STUB_LIBRARY),
              HasSubstr("stub"));
  EXPECT_THAT(refusal_with("MELISMA_EMULATOR_START_ERROR", CUDA_ERROR_NO_DEVICE),
              AllOf(HasSubstr("cuda"), Not(HasSubstr("driver"))));
  EXPECT_THAT(refusal_with("MELISMA_EMULATOR_START_ERROR", CUDA_ERROR_SYSTEM_DRIVER_MISMATCH),
              HasSubstr("start the driver"));
}

}  // namespace
}  // namespace melisma
