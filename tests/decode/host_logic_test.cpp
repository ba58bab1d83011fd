// The parts of decoding that run on the host, on tokens made by hand.
#include <gmock/gmock.h>

#include <numeric>

#include "models/whisper/decoding.h"
#include "models/whisper/timestamps.h"
#include "options/validate.h"
#include "pipeline/prompts.h"
#include "support/random_model.h"
#include "text/languages.h"
#include "text/words.h"

namespace melisma::test {
namespace {

using namespace whisper;

using testing::ElementsAre;

constexpr int kVocabulary = 51865;
constexpr int32_t kTime = 50364;

/// Its first 256 tokens are the bytes.
const Tokenizer& tokenizer() {
  static const Tokenizer kTokenizer(synthetic_tokens(kVocabulary), kVocabulary);
  return kTokenizer;
}

DecodeSettings settings_of(const TranscribeOptions& options) {
  return {options, {.languages = {0}}};
}

TEST(CompressionRatio, IsZlibs) {
  std::string thanks;
  for (int i = 0; i < 20; ++i) thanks += "Thank you. ";
  EXPECT_EQ(compression_ratio(""), 0);
  EXPECT_EQ(compression_ratio("Hello world."), 12.0 / 20);
  EXPECT_EQ(compression_ratio(thanks), 10);
}

TEST(Warp, FollowsTheRidge) {
  const std::vector<float> matrix = {1,  1,  -1, -1, -1, -1,  //
                                     -1, -2, 1,  1,  1,  -1,  //
                                     -3, -3, -3, -2, -2, 1};
  EXPECT_THAT(warp(matrix, 3, 6), ElementsAre(0, 2, 5));
  EXPECT_THAT(warp(std::vector<float>{1, 2, 3}, 3, 1), ElementsAre(0, 0, 0));
}

/// Runs a greedy search on tokens that count to 10 and then loop over three.
Hypothesis looping_search(const TranscribeOptions& options) {
  const DecodeSettings settings = settings_of(options);
  Search search(settings, {{}}, 224);
  for (ops::SearchRow row; !search.is_over(); ++row.sampled) {
    row.token = row.sampled < 10 ? row.sampled : 100 + (row.sampled - 10) % 3;
    row.logprob = -1;
    row.score -= 1;
    search.follow({&row, 1});
  }
  return search.winner();
}

TEST(Search, CatchesALoopEarlyInBatchedModeAlone) {
  const Hypothesis batched = looping_search({});
  EXPECT_EQ(batched.ending, Hypothesis::Ending::repetition);
  EXPECT_THAT(batched.tokens, ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 100, 101, 102));
  EXPECT_EQ(batched.score, -13);
  EXPECT_EQ(looping_search({.mode = Mode::sequential}).tokens.size(), 224U);
}

TEST(Search, ARepeatedPhraseIsNoLoop) {
  std::vector<int32_t> tokens(90);
  for (size_t i = 0; i < tokens.size(); ++i) tokens[i] = static_cast<int32_t>(i % 30);
  EXPECT_EQ(length_without_loop(tokens), std::nullopt);
  EXPECT_EQ(length_without_loop(std::vector<int32_t>(47, 5)), std::nullopt);
  EXPECT_EQ(length_without_loop(std::vector<int32_t>(48, 5)), 1U);
}

/// The segments' starts and ends, then the frames used, for a window of 20 s that starts at 10 s.
std::vector<double> cut(std::vector<int32_t> tokens) {
  WindowResult result;
  result.hypothesis.logprobs.resize(tokens.size());
  result.hypothesis.tokens = std::move(tokens);
  const TimedSegments timed = cut_at_timestamps(tokenizer(), result, 1000, 2000);
  std::vector<double> numbers;
  for (const Segment& segment : timed.segments)
    numbers.insert(numbers.end(), {segment.start, segment.end});
  numbers.push_back(static_cast<double>(timed.frames_used));
  return numbers;
}

TEST(Segments, FollowTheTimestamps) {
  EXPECT_THAT(cut({kTime, 'a', kTime + 50, kTime + 100, 'b', kTime + 150}),
              ElementsAre(10, 11, 12, 13, 2000));
  EXPECT_THAT(cut({kTime, 'a', kTime + 50, kTime + 100, 'b'}), ElementsAre(10, 11, 100));
  EXPECT_THAT(cut({kTime + 25, 'a', kTime + 50}), ElementsAre(10, 11, 2000));
  EXPECT_THAT(cut({kTime}), ElementsAre(10, 30, 2000));
  EXPECT_THAT(cut({}), ElementsAre(10, 30, 2000));
}

std::vector<std::string> words_in(std::string_view bytes, std::string_view language) {
  Alignment alignment;
  for (const char byte : bytes) alignment.tokens.push_back(static_cast<unsigned char>(byte));
  alignment.probabilities.resize(bytes.size());
  alignment.frames.resize(bytes.size() + 1);
  std::vector<AlignedWord> words = split_words(tokenizer(), alignment, *find_language(language));
  join_punctuation({}, words);
  std::vector<std::string> texts;
  size_t tokens = 0;
  for (const AlignedWord& word : words) {
    texts.push_back(word.text);
    tokens += word.tokens.size();
  }
  EXPECT_EQ(tokens, bytes.size());
  return texts;
}

TEST(Words, AreWholeCharactersWithTheirMarks) {
  EXPECT_THAT(words_in(" für uns, ja!", "de"), ElementsAre(" für", " uns,", " ja!"));
  EXPECT_THAT(words_in("你好。是", "zh"), ElementsAre("你", "好。", "是"));
  EXPECT_THAT(words_in("好\xE4\xBD", "zh"), ElementsAre("好", "\uFFFD", "\uFFFD"));
}

TEST(Prompts, HotwordsStayWhileHistorySlides) {
  Prompts prompts({.initial_prompt = "2", .hotwords = " 1 ", .prefix = "3"},
                  {.languages = {0}, .prompt_tokens = 223, .prefix_tokens = 200}, tokenizer(), {});
  EXPECT_THAT(prompts.prompt(), ElementsAre(' ', '1', ' ', '2'));
  EXPECT_THAT(prompts.take_prefix(), ElementsAre(' ', '3'));
  EXPECT_THAT(prompts.take_prefix(), ElementsAre());

  std::vector<int32_t> history(300);
  std::iota(history.begin(), history.end(), 1000);
  prompts.remember(history);
  ASSERT_EQ(prompts.prompt().size(), 223U);
  EXPECT_EQ(prompts.prompt()[1], '1');
  EXPECT_EQ(prompts.prompt()[2], 1079);
  prompts.forget();
  EXPECT_THAT(prompts.prompt(), ElementsAre(' ', '1'));
}

TEST(Mode, FollowsWhatIsAskedFor) {
  EXPECT_EQ(mode_of({}), Mode::batched);
  EXPECT_EQ(mode_of({.condition_on_previous_text = false}), Mode::batched);
  EXPECT_EQ(mode_of({.condition_on_previous_text = true}), Mode::sequential);
  EXPECT_EQ(mode_of({.hallucination_silence_threshold = 2}), Mode::sequential);
}

}  // namespace
}  // namespace melisma::test
