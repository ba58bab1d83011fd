// A short transcription is not held up by a long one, nor a long one halted by short ones.
#include <gtest/gtest.h>

#include "check/intercepted_cpu.h"
#include "pipeline/scheduler.h"
#include "pipeline/setups.h"

namespace melisma::test {
namespace {

using Result = std::future<WindowResult>;

bool is_ready(const Result& result) {
  return result.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

/// Has its window decoded again and again, until it is released.
class Holder final : public Reviewer {
 public:
  bool after_decoding(WindowResult& /*result*/, Attempt& /*attempt*/) override {
    return ++attempts < kMaxAttempts && !is_released;
  }

  void wait_until_held() const {
    while (attempts == 0) std::this_thread::yield();
  }

  /// So that a failing test ends.
  static constexpr int kMaxAttempts = 200;
  std::atomic<int> attempts = 0;
  std::atomic<bool> is_released = false;
};

/// Has room for beams only in a batch of one window.
class CrampedHost final : public check::InterceptedCpu {
 public:
  CrampedHost()
      : InterceptedCpu({"cramped", ""}, true,
                       [](const calls::Call& call, Backend& cpu) { cpu.run(call); }) {}

  BackendTraits traits() const override { return {.batch_bytes = 0, .is_host = true}; }
};

class Fairness : public testing::Test {
 protected:
  const Recogniser& recogniser() const { return model_.recogniser(); }
  Batch& make_batch(int size) { return *(batch_ = recogniser().make_batch({size, size}, tally_)); }

  /// A window of a new transcription; its copies are more windows of the same.
  WindowRequest window(int beams = 1) const {
    TranscribeOptions options = brief_options(Mode::batched);
    options.fold_padding = true;
    options.beam_size = beams;
    const Tensor log_mel = Tensor::empty(model_.device(), {20, small_shape().mels});
    const std::vector<float> values = synthetic_waveform(log_mel.shape().count());
    log_mel.upload(std::as_bytes(std::span(values)));
    return {.transcription = std::make_shared<Transcription>(
                DecodeSettings(options, recogniser().abilities()), recogniser().vocabulary()),
            .features = log_mel,
            .attempt = {.shortcuts = {.fold_padding = true}}};
  }

  static Result add(Batch& batch, const WindowRequest& request) {
    WindowJob job{request};
    Result result = job.promise.get_future();
    batch.admit(std::move(job));
    return result;
  }

  /// Submits a window that stays in the batch.
  static std::shared_ptr<Holder> hold(Scheduler& scheduler, WindowRequest request) {
    auto holder = std::make_shared<Holder>();
    request.reviewer = holder;
    scheduler.submit(std::move(request));
    return holder;
  }

  Model model_ = Model::load(random_model_path(), cpu());
  Tally tally_;
  std::unique_ptr<Batch> batch_;
};

TEST_F(Fairness, ALoneWindowIsDoneBeforeTheBacklogOfAnotherIsEncoded) {
  Batch& batch = make_batch(8);
  WindowRequest long_one = window();
  long_one.attempt.shortcuts = {};  // So that each takes a pass of the encoder.
  int slots = 0;
  for (; batch.has_room_for(long_one); ++slots) add(batch, long_one);
  EXPECT_EQ(slots, 7);
  batch.advance();

  const WindowRequest short_one = window();
  ASSERT_TRUE(batch.has_room_for(short_one));
  Result result = add(batch, short_one);
  while (!is_ready(result)) batch.advance();
  EXPECT_FALSE(result.get().hypothesis.tokens.empty());
  EXPECT_EQ(tally_.read().windows, 2);
}

TEST_F(Fairness, APassIsDoneInPiecesAndGivenUpWithItsTranscription) {
  Batch& batch = make_batch(2);
  const WindowRequest request = window();
  add(batch, request);
  batch.advance();
  EXPECT_EQ(tally_.read().windows, 0);
  request.transcription->abandoned = true;
  batch.advance();
  EXPECT_TRUE(batch.empty());
  EXPECT_EQ(tally_.read().windows, 0);
}

TEST_F(Fairness, ASlowPassLetsAnothersSearchGoOnAndChangesNoToken) {
  const auto tokens_beside = [&](bool slow_pass) {
    Batch& batch = make_batch(2);
    Result result = add(batch, window());
    for (const int64_t steps = tally_.read().steps; tally_.read().steps == steps;) batch.advance();
    if (slow_pass) {
      const TranscriberStats before = tally_.read();
      add(batch, window());
      batch.advance();
      std::this_thread::sleep_for(Batch::kLongestStall * 1.1);
      batch.advance();
      EXPECT_GT(tally_.read().steps, before.steps);
      EXPECT_EQ(tally_.read().windows, before.windows);
    }
    while (!is_ready(result)) batch.advance();
    return result.get().hypothesis.tokens;
  };
  EXPECT_EQ(tokens_beside(true), tokens_beside(false));
}

TEST_F(Fairness, AStreamOfLoneWindowsDoesNotHaltAnother) {
  Batch& batch = make_batch(3);
  const WindowRequest long_one = window();
  const Result first = add(batch, long_one);
  add(batch, long_one);
  int short_ones = 0;
  for (; short_ones < 20 && !is_ready(first); ++short_ones) {
    const Result result = add(batch, window());
    while (!is_ready(result)) batch.advance();
  }
  EXPECT_TRUE(is_ready(first)) << "after " << short_ones;
}

TEST_F(Fairness, ABacklogIsPassedByAnotherTranscriptionAndByAnEarlierWindow) {
  Scheduler scheduler(recogniser(), 2, tally_);
  WindowRequest long_one = window();
  const WindowRequest short_one = window();
  std::vector<Result> backlog(500);
  for (Result& result : backlog) {
    ++long_one.start;
    result = scheduler.submit(long_one);
  }
  scheduler.submit(short_one).get();
  long_one.start = 0;
  scheduler.submit(long_one).get();
  EXPECT_FALSE(is_ready(backlog[backlog.size() / 2]));
}

TEST_F(Fairness, BeamsTooWideForTheBatchDoNotWaitForItToEmpty) {
  Scheduler scheduler(recogniser(), 4, tally_);
  const std::vector<int32_t> alone = scheduler.submit(window()).get().hypothesis.tokens;
  const WindowRequest long_one = window();
  const auto holder = hold(scheduler, long_one);
  holder->wait_until_held();
  Result wide = scheduler.submit(window(5));
  EXPECT_EQ(scheduler.submit(window()).get().hypothesis.tokens, alone);
  EXPECT_FALSE(wide.get().hypothesis.tokens.empty());
  EXPECT_LT(holder->attempts, Holder::kMaxAttempts);

  Result next = scheduler.submit(long_one);
  holder->is_released = true;
  EXPECT_EQ(next.get().hypothesis.tokens, alone);
}

TEST_F(Fairness, BeamsThatFitOnlyASmallerBatchDoNotWaitEither) {
  model_ = Model::load(random_model_path(), Device(std::make_shared<CrampedHost>()));
  Scheduler scheduler(recogniser(), 4, tally_);
  const auto holder = hold(scheduler, window());
  holder->wait_until_held();
  scheduler.submit(window(5)).get();
  EXPECT_EQ(scheduler.batch_size(), 1);
  for (int i = 0; i < 4; ++i) scheduler.submit(window()).get();
  EXPECT_LT(holder->attempts, Holder::kMaxAttempts);
}

TEST_F(Fairness, WideBeamsLeaveRoomForANarrowWindowWhichPassesThoseThatWait) {
  Scheduler scheduler(recogniser(), 8, tally_);
  const WindowRequest wide = window(ops::kMaxBeams);
  const auto first = hold(scheduler, wide);
  const auto second = hold(scheduler, wide);
  const Result waiting = scheduler.submit(wide);
  first->wait_until_held();
  const Result other = scheduler.submit(window(ops::kMaxBeams));
  scheduler.submit(window()).get();
  EXPECT_LT(first->attempts, Holder::kMaxAttempts);
  EXPECT_FALSE(is_ready(waiting) || is_ready(other));
}

}  // namespace
}  // namespace melisma::test
