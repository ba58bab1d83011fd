// Thinning and folding: which rows are merged, and that a doubtful window is heard without them.
#include <gmock/gmock.h>

#include <future>
#include <numbers>
#include <random>

#include "models/whisper/encoder.h"
#include "pipeline/excerpt_reviewer.h"
#include "pipeline/setups.h"
#include "text/languages.h"

namespace melisma::test {
namespace {

using whisper::kLongestRun;
using whisper::RowSizes;

/// Of rows in a plane that point so many degrees, each of another length.
std::vector<int32_t> runs_of(const std::vector<double>& degrees, float ceiling,
                             RowSizes sizes = {}) {
  const int64_t rows = std::ssize(degrees);
  std::vector<float> dots(rows * kLongestRun);
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = i; j < std::min(rows, i + kLongestRun); ++j) {
      const double cosine = std::cos((degrees[i] - degrees[j]) * std::numbers::pi / 180);
      dots[i * kLongestRun + j - i] =
          static_cast<float>(cosine * static_cast<double>((i + 1) * (j + 1)));
    }
  }
  sizes.resize(rows, 1);
  return whisper::choose_runs(dots, sizes, ceiling);
}

TEST(Thinning, JoinsTheMostAlikeNeighboursUpToTheCeiling) {
  using Starts = std::vector<int32_t>;
  // 30 degrees cost 0.134, and 40 cost 0.234.
  EXPECT_EQ(runs_of({0, 30, 120, 160}, 0.13F), (Starts{0, 1, 2, 3, 4}));
  EXPECT_EQ(runs_of({0, 30, 120, 160}, 0.14F), (Starts{0, 2, 3, 4}));
  EXPECT_EQ(runs_of({0, 30, 120, 160}, 0.24F), (Starts{0, 2, 4}));
  EXPECT_EQ(runs_of({0, 30, 50}, 0.14F), (Starts{0, 1, 3}));
  EXPECT_EQ(runs_of({0, 90, 0}, 0.5F), (Starts{0, 1, 2, 3}));
  // Rows of 4 positions cost 4 times as much.
  EXPECT_EQ(runs_of({0, 30}, 0.53F, {4, 4}), (Starts{0, 1, 2}));
  EXPECT_EQ(runs_of({0, 30}, 0.54F, {4, 4}), (Starts{0, 2}));
  EXPECT_EQ(runs_of({5, 5, 5}, -1), (Starts{0, 1, 2, 3}));
  EXPECT_EQ(runs_of({5, NAN, 5, 5}, 1), (Starts{0, 1, 2, 4}));
}

TEST(Thinning, NoRunIsLongerThanItsDotsReach) {
  const std::vector<int32_t> starts = runs_of(std::vector<double>(100, 7), 1);
  EXPECT_LE(starts.size(), 26U);
  EXPECT_EQ(starts.back(), 100);
  for (size_t i = 1; i < starts.size(); ++i) EXPECT_LE(starts[i] - starts[i - 1], kLongestRun);
}

Excerpt excerpt_with(std::vector<FrameRange> speech, int64_t frames) {
  return {0, std::vector<float>(frames, -20), std::move(speech)};
}

TEST(Folding, TakesTheMiddleOfLongPauses) {
  const std::vector<FrameRange> silences =
      excerpt_with({{40, 200}, {420, 500}, {1500, 1560}}, 1600).silences();
  ASSERT_EQ(silences.size(), 1U);
  EXPECT_EQ(std::pair(silences[0].begin, silences[0].end), std::pair(int64_t{600}, int64_t{1400}));
  whisper::EncoderWindow window{.mel = Tensor::empty(cpu(), {1600, 80}), .silences = silences};
  EXPECT_EQ(window.rows(), 1500);
  window.shortcuts.fold_padding = true;
  EXPECT_EQ(window.rows(), 300 + 400 / 8 + 150 + 82);
}

// Windows with and without each shortcut share a pass, in any order.
TEST(Shortcuts, LeaveAWindowTheSameInAnyBatch) {
  const Model model = published("tiny");
  const std::vector<float> audio = hello({0, 6});
  const std::vector<float> clip(audio.begin(), audio.begin() + int64_t{3} * kSampleRate);
  const std::pair<std::span<const float>, TranscribeOptions> calls[] = {
      {audio, {}},
      {clip, {}},
      {clip, {.thin_encoder = false}},
      {std::span(clip).subspan(8000), {}}};
  Transcriber together(model);
  std::vector<std::future<Transcript>> results;
  for (const auto& call : calls)
    results.push_back(std::async(std::launch::async,
                                 [&] { return together.transcribe(call.first, call.second); }));
  Transcriber alone(model, 1);
  for (size_t i = 0; i < results.size(); ++i) {
    const Transcript expected = alone.transcribe(calls[i].first, calls[i].second);
    ASSERT_FALSE(expected.segments.empty());
    EXPECT_EQ(logprobs_of(results[i].get()), logprobs_of(expected)) << i;
  }
}

const Recogniser& stock_recogniser() {
  static const Model kModel = published("tiny");
  return kModel.recogniser();
}

TEST(Shortcuts, AreTakenUnaskedOnlyByScoredModels) {
  const auto taken = [](const TranscribeOptions& options, const Recogniser& recogniser) {
    return DecodeSettings(options, recogniser.abilities()).shortcuts;
  };
  const Model unknown = Model::load(random_model_path(), cpu());
  EXPECT_EQ(taken({}, stock_recogniser()), (Shortcuts{true, true}));
  EXPECT_EQ(taken({.thin_encoder = false}, stock_recogniser()), (Shortcuts{true, false}));
  EXPECT_EQ(taken({.shortcuts = false}, stock_recogniser()), Shortcuts{});
  EXPECT_EQ(taken({}, unknown.recogniser()), Shortcuts{});
  EXPECT_EQ(taken({.thin_encoder = true, .shortcuts = false}, unknown.recogniser()),
            (Shortcuts{false, true}));
}

/// Plays the batch to the reviewer of a window with 3.6 s of speech.
class ReviewedWindow {
 public:
  static constexpr int kEnglish = 0;
  static constexpr int kPolish = 10;

  ReviewedWindow() {
    job_.request = {.transcription = std::make_shared<Transcription>(
                        DecodeSettings({.languages = {}}, stock_recogniser().abilities()),
                        stock_recogniser().vocabulary()),
                    .features = {},
                    .attempt = {.shortcuts = {true, true}}};
    job_.request.reviewer = reviewer_ = std::make_shared<ExcerptReviewer>(
        job_.request.transcription, stock_recogniser().abilities(), excerpt_with({{20, 380}}, 400),
        std::vector<int32_t>(), std::make_shared<LanguageTracker>(), ExcerptReviewer::Descent());
  }

  const Attempt& attempt() const { return job_.request.attempt; }
  WindowJob::Stage stage() const { return job_.stage; }
  const Reading& reading() const { return reviewer_->outcome().reading; }

  /// If it is queued.
  void encode(int language) {
    if (job_.stage != WindowJob::Stage::queued) return;
    job_.stage = WindowJob::Stage::decoding;
    if (!job_.needs_listening()) return;
    LanguageScores scores(kLanguages.size(), -20);
    scores[language] = 0;
    job_.listened({.languages = scores, .stretches = {}});
  }

  /// The first so many of nine words, each of 0.4 s.
  void decode(int64_t words, float logprob) {
    ASSERT_TRUE(attempt().language);
    std::vector<int32_t> tokens =
        stock_recogniser().vocabulary().encode(" one two three four five six seven eight nine");
    tokens.resize(words);
    job_.result.hypothesis = {tokens, std::vector(words, logprob),
                              logprob * static_cast<float>(words + 1)};
    job_.result.alignment = {tokens, std::vector(words, std::exp(logprob)), {}};
    for (int64_t i = 0; i <= words; ++i) job_.result.alignment.frames.push_back(25 + 40 * i);
    job_.decoded();
  }

 private:
  WindowJob job_;
  std::shared_ptr<ExcerptReviewer> reviewer_;
};

TEST(Shortcuts, AreGivenUpForTheEndOfASentenceHoweverFluentTheRestIs) {
  ReviewedWindow window;
  window.encode(ReviewedWindow::kEnglish);
  window.decode(4, -0.05F);
  ASSERT_EQ(window.stage(), WindowJob::Stage::queued);
  EXPECT_EQ(window.attempt().shortcuts, Shortcuts{});
  window.encode(ReviewedWindow::kEnglish);
  window.decode(9, -0.3F);
  ASSERT_EQ(window.stage(), WindowJob::Stage::done);
  EXPECT_EQ(window.reading().words.size(), 9U);
}

TEST(Shortcuts, StandForFluentTextAndNotForHesitant) {
  for (const float logprob : {-0.45F, -0.55F}) {
    ReviewedWindow window;
    window.encode(ReviewedWindow::kEnglish);
    window.decode(9, logprob);
    EXPECT_EQ(window.stage(), logprob > -0.5 ? WindowJob::Stage::done : WindowJob::Stage::queued);
    EXPECT_EQ(window.attempt().shortcuts, (Shortcuts{true, logprob > -0.5}));
  }
}

TEST(Shortcuts, DoNotDecideTheLanguageOfAWindowThatFails) {
  ReviewedWindow window;
  window.encode(ReviewedWindow::kPolish);
  window.decode(9, -1.2F);
  window.encode(ReviewedWindow::kEnglish);
  window.decode(9, -1.3F);
  ASSERT_EQ(window.attempt().language->index, ReviewedWindow::kEnglish);
  window.decode(9, -0.3F);
  ASSERT_EQ(window.stage(), WindowJob::Stage::done);
  EXPECT_EQ(window.reading().result.language.index, ReviewedWindow::kEnglish);
}

TEST(Shortcuts, EveryReviewComesToAnEndAndNeverTakesThemUpAgain) {
  std::minstd_rand random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same cases every time.
  for (int trial = 0; trial < 500; ++trial) {
    ReviewedWindow window;
    bool is_in_full = false;
    for (int attempts = 0; window.stage() != WindowJob::Stage::done; ++attempts) {
      ASSERT_LT(attempts, 12) << trial;
      ASSERT_TRUE(!is_in_full || window.attempt().shortcuts == Shortcuts{}) << trial;
      is_in_full = window.attempt().shortcuts == Shortcuts{};
      window.encode(static_cast<int>(random() % 2));
      const auto words = static_cast<int64_t>(3 + random() % 7);
      window.decode(words, -0.1F * static_cast<float>(5 + random() % 12));
    }
  }
}

}  // namespace
}  // namespace melisma::test
