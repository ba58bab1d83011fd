// What the tests of the C API share.
#pragma once

#include <gmock/gmock.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "melisma/audio.h"
#include "melisma/melisma.h"

namespace capi_test {

using testing::HasSubstr;

inline constexpr const char* kHello = MELISMA_SOURCE_DIR "/samples/hello.flac";

template <class Handle>
using Owned = std::unique_ptr<Handle, void (*)(Handle*)>;

/// The start of the sample, which says "Hello, and welcome."
inline std::vector<float> greeting() {
  std::vector<float> samples(28'000);
  melisma::open_audio(kHello)->read(samples);
  return samples;
}

class CApi : public testing::Test {
 protected:
  static void SetUpTestSuite() { melisma_model_load("tiny", nullptr, &model, nullptr); }
  static void TearDownTestSuite() { melisma_model_free(model); }
  void SetUp() override { ASSERT_NE(model, nullptr); }
  void TearDown() override {
    melisma_transcript_free(transcript);
    melisma_options_free(options);
  }

  void set(const char* name, double value) {
    ASSERT_EQ(melisma_options_set_number(options, name, value, nullptr), MELISMA_OK) << name;
  }
  void set(const char* name, const std::string& value) {
    ASSERT_EQ(melisma_options_set_text(options, name, value.c_str(), nullptr), MELISMA_OK) << name;
  }

  melisma_status transcribe(const std::vector<float>& samples) {
    melisma_transcript_free(transcript);
    return melisma_transcribe_samples(model, samples.data(), samples.size(), options, &transcript,
                                      &message);
  }

  /// For the status of a call that was given `&message`.
  void expect_failure(melisma_status status, melisma_status expected, const std::string& text) {
    const Owned<char> owned(std::exchange(message, nullptr), melisma_string_free);
    EXPECT_EQ(status, expected) << text;
    ASSERT_NE(owned, nullptr) << text;
    EXPECT_THAT(owned.get(), HasSubstr(text));
  }
  void expect_wrong_call(melisma_status status, const std::string& text) {
    expect_failure(status, MELISMA_INVALID_ARGUMENT, text);
  }

  static inline melisma_model* model = nullptr;
  melisma_options* options = melisma_options_create();
  melisma_transcript* transcript = nullptr;
  char* message = nullptr;
};

}  // namespace capi_test
