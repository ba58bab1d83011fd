// The repetition rules must follow each hypothesis, wherever it lies in the batch.
#include <gtest/gtest.h>

#include <future>
#include <set>

#include "pipeline/setups.h"

namespace melisma::test {
namespace {

class Repetition : public testing::Test {
 protected:
  std::vector<int32_t> tokens(const TranscribeOptions& options) {
    return tokens_of(transcriber_.transcribe(synthetic_waveform(kSampleRate * 9 / 10), options));
  }

  /// A penalty below 1 favours repeats, which random weights might not make of themselves.
  static TranscribeOptions repetitive(int beams, int ngram_size) {
    TranscribeOptions options = brief_options(Mode::sequential);
    options.without_timestamps = true;
    options.word_timestamps = false;
    options.beam_size = beams;
    options.repetition_penalty = 0.05;
    options.no_repeat_ngram_size = ngram_size;
    return options;
  }

 private:
  Transcriber transcriber_{Model::load(random_model_path(), cpu()), 8};
};

bool repeats_a_pair(const std::vector<int32_t>& tokens) {
  std::set<std::pair<int32_t, int32_t>> seen;
  for (size_t i = 1; i < tokens.size(); ++i) {
    if (!seen.emplace(tokens[i - 1], tokens[i]).second) return true;
  }
  return false;
}

TEST_F(Repetition, NoPairComesTwice) {
  for (const int beams : {1, 4}) {
    EXPECT_TRUE(repeats_a_pair(tokens(repetitive(beams, 0)))) << beams;
    EXPECT_FALSE(repeats_a_pair(tokens(repetitive(beams, 2)))) << beams;
  }
}

TEST_F(Repetition, CallsThatShareABatchKeepTheirOwnRules) {
  const std::vector<TranscribeOptions> calls = {repetitive(3, 2), brief_options(Mode::sequential),
                                                repetitive(1, 0)};
  std::vector<std::future<std::vector<int32_t>>> together;
  together.reserve(calls.size());
  for (const TranscribeOptions& options : calls)
    together.push_back(std::async(std::launch::async, [&] { return tokens(options); }));
  for (const auto& call : together) call.wait();
  for (size_t i = 0; i < calls.size(); ++i) EXPECT_EQ(together[i].get(), tokens(calls[i])) << i;
}

}  // namespace
}  // namespace melisma::test
