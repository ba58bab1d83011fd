#pragma once

#include "models/speaker_networks.h"
#include "pipeline/setups.h"

namespace melisma::test {

inline constexpr const char* kCampplus = MELISMA_SOURCE_DIR "/build/campplus.pt";

#define SKIP_WITHOUT_CAMPPLUS()                  \
  if (!std::filesystem::exists(test::kCampplus)) \
  GTEST_SKIP() << "scripts/test fetches " << test::kCampplus

inline void at_once(const std::function<void()>& work) { work(); }

}  // namespace melisma::test
