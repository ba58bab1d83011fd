#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <string>

#include "melisma/error.h"
#include "models/whisper/checkpoint.h"

namespace melisma::test {

using namespace whisper;

/// Expects Error (model) in one line that begins with the file and mentions the cause.
template <class Action>
void expect_refusal(const Action& action, const std::filesystem::path& file,
                    const std::string& cause) {
  try {
    action();
    ADD_FAILURE() << "expected a refusal that mentions: " << cause;
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::model);
    EXPECT_THAT(error.what(), testing::StartsWith(file.string() + ": "));
    EXPECT_THAT(error.what(), testing::HasSubstr(cause));
    EXPECT_THAT(error.what(), testing::Not(testing::HasSubstr("\n")));
  }
}

}  // namespace melisma::test
