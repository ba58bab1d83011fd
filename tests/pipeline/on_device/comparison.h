// Whole transcriptions on the device that MELISMA_TEST_DEVICE names, against the CPU's.
#pragma once

#include <gmock/gmock.h>

#include <cstdlib>

#include "pipeline/setups.h"

namespace melisma::test {

inline std::string setting(const char* variable, const char* otherwise) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : otherwise;
}

inline std::string device_name() { return setting("MELISMA_TEST_DEVICE", "opencl"); }

/// Every fast path must pass the check at first use.
inline Device open_device() {
  return Device::open(device_name(),
                      {.on_warning = [](const std::string& warning) { ADD_FAILURE() << warning; }});
}

/// The same tokens, and times within one step of the alignment.
inline void expect_agreement(const Transcript& transcript, const Transcript& on_cpu) {
  ASSERT_FALSE(words_of(on_cpu).empty());
  ASSERT_EQ(tokens_of(transcript), tokens_of(on_cpu)) << transcript.text << "\n" << on_cpu.text;
  EXPECT_THAT(times_of(transcript),
              testing::Pointwise(testing::DoubleNear(0.020 + 1e-9), times_of(on_cpu)));
}

}  // namespace melisma::test
