// Audio that comes a piece at a time, through the C API: streams, and pipes that stall.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bit>
#include <cmath>
#include <future>

#include "capi/capi_fixture.h"
#include "support/temporary_folder.h"

namespace capi_test {
namespace {

using namespace std::chrono_literals;

/// After this a call is taken to hang.
constexpr std::chrono::seconds kPatience = 300s;

template <class Result>
bool comes(const std::future<Result>& result) {
  return result.wait_for(kPatience) == std::future_status::ready;
}

class CStream : public CApi {
 protected:
  void TearDown() override {
    melisma_stream_free(stream);
    CApi::TearDown();
  }

  void open() { ASSERT_EQ(melisma_stream_open(model, options, &stream, nullptr), MELISMA_OK); }

  melisma_status push(std::span<const float> samples) {
    return melisma_stream_push(stream, samples.data(), samples.size(), &message);
  }

  /// Takes events up to one of this kind, and adds the segments' text to `heard`.
  Owned<melisma_event> take_until(melisma_event_kind kind) {
    while (true) {
      melisma_event* event = nullptr;
      EXPECT_EQ(melisma_stream_take(stream, kPatience.count(), &event, nullptr), MELISMA_OK);
      Owned<melisma_event> owned(event, melisma_event_free);
      if (event == nullptr || event->kind == kind) return owned;
      const bool is_live =
          event->kind == MELISMA_EVENT_PARTIAL || event->kind == MELISMA_EVENT_FINAL;
      EXPECT_EQ(event->segment != nullptr, is_live || event->kind == MELISMA_EVENT_SEGMENT);
      if (event->kind == MELISMA_EVENT_SEGMENT) heard += event->segment->text;
    }
  }

  std::future<melisma_status> take_in_another_thread() {
    return std::async(std::launch::async, [this] {
      melisma_event* event = nullptr;
      return melisma_stream_take(stream, -1, &event, nullptr);
    });
  }

  melisma_stream* stream = nullptr;
  std::string heard;
  const Owned<melisma_cancel> cancel = {melisma_cancel_create(), melisma_cancel_free};
};

TEST_F(CStream, GivesFinalWordsInLiveModeAfterAPause) {
  ASSERT_EQ(melisma_options_set_text(options, "mode", "live", nullptr), MELISMA_OK);
  open();
  std::vector<float> samples = greeting();
  samples.resize(samples.size() + 64'000);
  ASSERT_EQ(push(samples), MELISMA_OK);
  const Owned<melisma_event> words = take_until(MELISMA_EVENT_FINAL);
  ASSERT_NE(words, nullptr);
  EXPECT_TRUE(std::string_view(words->segment->text).starts_with(" Hello"));
  EXPECT_GT(words->segment->word_count, 0U);
  EXPECT_NE(take_until(MELISMA_EVENT_SPEECH_END), nullptr);
}

TEST_F(CStream, GivesTheTextOfOneCallWhateverThePushes) {
  const std::vector<float> samples = greeting();
  set("word_timestamps", 1);
  ASSERT_EQ(transcribe(samples), MELISMA_OK);
  open();
  for (size_t at = 0; at < samples.size(); at += 7000) {
    ASSERT_EQ(push(std::span(samples).subspan(at, 7000)), MELISMA_OK);
  }
  ASSERT_EQ(melisma_stream_finish(stream, nullptr), MELISMA_OK);
  expect_wrong_call(push(samples), "finished");
  const Owned<melisma_event> end = take_until(MELISMA_EVENT_END);
  ASSERT_NE(end, nullptr);
  melisma_event* more = nullptr;
  expect_wrong_call(melisma_stream_take(stream, 0, &more, &message), "has ended");

  melisma_stream_free(std::exchange(stream, nullptr));
  EXPECT_THAT(heard, HasSubstr("welcome"));
  EXPECT_EQ(heard, melisma_transcript_text(transcript));
  EXPECT_EQ(heard, melisma_transcript_text(end->transcript));
  EXPECT_EQ(melisma_transcript_segment(end->transcript, 0)->words[0]->end,
            melisma_transcript_segment(transcript, 0)->words[0]->end);
}

TEST_F(CStream, AFlushGivesTheTextSoFar) {
  open();
  melisma_event unset = {};
  melisma_event* event = &unset;
  EXPECT_EQ(melisma_stream_take(stream, 0.001, &event, nullptr), MELISMA_OK);
  EXPECT_EQ(event, nullptr);

  expect_failure(push(std::vector<float>{0, NAN}), MELISMA_AUDIO_ERROR, "sample 1");
  ASSERT_EQ(push(greeting()), MELISMA_OK);
  ASSERT_EQ(melisma_stream_flush(stream, nullptr), MELISMA_OK);
  const Owned<melisma_event> flushed = take_until(MELISMA_EVENT_FLUSHED);
  ASSERT_NE(flushed, nullptr);
  EXPECT_EQ(flushed->seconds, 1.75);
  EXPECT_THAT(heard, HasSubstr("welcome"));
  EXPECT_EQ(push(greeting()), MELISMA_OK);
}

TEST_F(CStream, ACancelEndsAWait) {
  open();
  auto waiting = take_in_another_thread();
  melisma_stream_cancel(stream);
  ASSERT_TRUE(comes(waiting));
  EXPECT_EQ(waiting.get(), MELISMA_CANCELLED);
  expect_failure(push({}), MELISMA_CANCELLED, "cancelled");
}

TEST_F(CStream, TheCancelOfItsOptionsEndsAWait) {
  melisma_options_set_cancel(options, cancel.get());
  open();
  auto waiting = take_in_another_thread();
  melisma_cancel_request(cancel.get());
  EXPECT_TRUE(comes(waiting));
  EXPECT_EQ(waiting.get(), MELISMA_CANCELLED);
}

TEST_F(CStream, RefusesWrongCalls) {
  melisma_event* event = nullptr;
  expect_wrong_call(melisma_stream_open(nullptr, nullptr, &stream, &message), "model");
  expect_wrong_call(push({}), "stream");
  set("channels", "split");
  expect_wrong_call(melisma_stream_open(model, options, &stream, &message), "are for files");
  set("channels", "auto");
  set("beam_size", 0);
  expect_wrong_call(melisma_stream_open(model, options, &stream, &message), "beam size");
  set("beam_size", 1);
  open();
  expect_wrong_call(melisma_stream_push(stream, nullptr, 1, &message), "samples");
  expect_wrong_call(melisma_stream_take(stream, NAN, &event, &message), "timeout");
  expect_wrong_call(melisma_stream_take(stream, 0, nullptr, &message), "result");
}

/// A call on a named pipe, which stays open until the test ends.
class StalledPipe : public CStream {
 protected:
  void SetUp() override {
    CStream::SetUp();
    ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
    melisma_options_set_cancel(options, cancel.get());
    const auto hear = [](const melisma_segment* segment, void* context) {
      if (std::string_view(segment->text).find("welcome") == std::string_view::npos) return;
      static_cast<std::promise<void>*>(context)->set_value();
    };
    melisma_options_on_segment(options, hear, &welcomed);
    call = std::async(std::launch::async, [this] {
      return melisma_transcribe_file(model, path.c_str(), options, &transcript, nullptr);
    });
  }

  void TearDown() override {
    if (writer >= 0) close(writer);
    CStream::TearDown();
  }

  void expect_return_once_cancelled() {
    EXPECT_EQ(call.wait_for(100ms), std::future_status::timeout);
    melisma_cancel_request(cancel.get());
    EXPECT_TRUE(comes(call));
    close(writer >= 0 ? std::exchange(writer, -1) : ::open(path.c_str(), O_RDWR));
    EXPECT_EQ(call.get(), MELISMA_CANCELLED);
  }

  const melisma::test::TemporaryFolder folder;
  const std::string path = folder / "live.au";
  int writer = -1;
  std::promise<void> welcomed;
  std::future<melisma_status> call;
};

TEST_F(StalledPipe, GivesItsCompleteWindowsAndReturnsWhenCancelled) {
  // Sun's format: big-endian words, with no stated length and floats for samples.
  std::vector<uint32_t> words = {0x2e736e64, 24, UINT32_MAX, 6, melisma::kSampleRate, 1};
  for (const float sample : greeting()) words.push_back(std::bit_cast<uint32_t>(sample));
  words.resize(70 * melisma::kSampleRate);  // So short an opening waits a minute for its language.
  for (uint32_t& word : words) word = __builtin_bswap32(word);
  writer = ::open(path.c_str(), O_WRONLY);
  EXPECT_EQ(write(writer, words.data(), 4 * words.size()), 4 * std::ssize(words));

  EXPECT_TRUE(comes(welcomed.get_future()));
  expect_return_once_cancelled();
}

TEST_F(StalledPipe, ReturnsWhenCancelledBeforeItsFirstByte) { expect_return_once_cancelled(); }

TEST_F(CApi, ASpeakerIsNamedFromAVoiceFile) {
  const std::string campplus = MELISMA_SOURCE_DIR "/build/campplus.pt";
  if (!std::filesystem::exists(campplus)) GTEST_SKIP() << "scripts/test fetches " << campplus;
  set("speaker_model", campplus);
  set("diarize", 1);
  set("word_timestamps", 1);
  set("voice", std::string("Ann=") + kHello);
  melisma_model* loaded = nullptr;
  ASSERT_EQ(melisma_model_load("tiny", options, &loaded, nullptr), MELISMA_OK);
  const Owned<melisma_model> owned(loaded, melisma_model_free);
  ASSERT_EQ(melisma_transcribe_file(loaded, kHello, options, &transcript, nullptr), MELISMA_OK);
  EXPECT_STREQ(melisma_transcript_segment(transcript, 1)->speaker, "Ann");
  EXPECT_STREQ(melisma_transcript_segment(transcript, 1)->words[0]->speaker, "Ann");
}

}  // namespace
}  // namespace capi_test
