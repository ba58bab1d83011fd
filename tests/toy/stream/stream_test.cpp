// The stream and the scheduler, with a recogniser that is not Whisper and takes no time.
#include "melisma/stream.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <cmath>
#include <future>
#include <random>
#include <thread>

#include "../../support/temporary_folder.h"
#include "core/descriptor.h"
#include "melisma/writers.h"

namespace melisma::test {
namespace {

using namespace std::chrono_literals;
using Kind = StreamEvent::Kind;
using testing::HasSubstr;

/// Stops a failing test from hanging.
constexpr auto kPatience = 120s;

/// A tone in each second, which lasts 0.3 s for a `.` and 0.7 s for a `-`.
std::vector<float> morse(std::string_view code) {
  std::vector<float> samples(code.size() * kSampleRate);
  for (size_t second = 0; second < code.size(); ++second) {
    for (int i = 0; i < (code[second] == '.' ? 3 : 7) * kSampleRate / 10; ++i)
      samples[second * kSampleRate + 1600 + i] = 0.3F * std::cos(0.3F * static_cast<float>(i));
  }
  return samples;
}

/// Seeded, so that no phrase repeats as a loop does.
std::string random_code(size_t seconds) {
  std::mt19937 random(1);
  std::string code;
  while (code.size() < seconds) code += random() % 2 == 0 ? '.' : '-';
  return code;
}

std::string text_of(std::string_view code) {
  std::string text;
  for (const char sign : code) text += sign == '.' ? " beep" : " boop";
  return text;
}

template <class Call>
std::optional<Error> error_of(const Call& call) {
  try {
    call();
  } catch (const Error& error) {
    return error;
  }
  return {};
}

template <class Call>
std::optional<ErrorKind> kind_of_error(const Call& call) {
  const std::optional<Error> error = error_of(call);
  return error ? std::optional(error->kind()) : std::nullopt;
}

class Streams : public testing::Test {
 protected:
  /// Takes events up to one of this kind, and adds their text to `heard_`.
  StreamEvent take_until(Stream& stream, Kind kind) {
    while (true) {
      StreamEvent event = stream.take(kPatience).value();
      heard_ += event.segment.text;
      if (event.kind == kind) return event;
    }
  }

  Model model_ = Model::load("morse.toy", Device::open("cpu", {.threads = 1}));
  Transcriber transcriber_{model_};
  // Tones are no voice, and two words compress too well.
  TranscribeOptions options_ = {
      .compression_ratio_threshold = {}, .word_timestamps = true, .vad = false};
  std::string heard_;
};

TEST_F(Streams, GiveTheTranscriptOfTheWholeHoweverItIsPushed) {
  const std::string code = random_code(95);
  const std::vector<float> samples = morse(code);
  const Transcript whole = transcriber_.transcribe(samples, options_);
  ASSERT_EQ(whole.text, text_of(code));
  EXPECT_NEAR(whole.segments.back().words.back().start, 94.1, 0.06);

  for (const size_t longest : {size_t{700}, size_t{50'000}, samples.size()}) {
    Stream stream(transcriber_, options_);
    std::mt19937 random(longest);
    for (std::span rest(samples); !rest.empty();) {
      const size_t count = std::min(rest.size(), random() % longest);
      stream.push(rest.first(count));
      rest = rest.subspan(count);
    }
    stream.finish();
    heard_.clear();
    EXPECT_EQ(format_transcript(take_until(stream, Kind::end).transcript, Format::json),
              format_transcript(whole, Format::json));
    EXPECT_EQ(heard_, whole.text);
    EXPECT_EQ(kind_of_error([&] { stream.take(); }), ErrorKind::invalid_argument);
    EXPECT_EQ(kind_of_error([&] { stream.push(samples); }), ErrorKind::invalid_argument);
  }
}

TEST_F(Streams, AFlushGivesAllSoFarAndTheClockGoesOn) {
  Stream stream(transcriber_, options_);
  stream.push(morse(".-"));
  stream.flush();
  EXPECT_EQ(take_until(stream, Kind::flushed).seconds, 2);
  EXPECT_EQ(heard_, " beep boop");
  stream.flush();
  EXPECT_EQ(take_until(stream, Kind::flushed).seconds, 2);

  stream.push(morse("-"));
  stream.finish();
  const Transcript transcript = take_until(stream, Kind::end).transcript;
  EXPECT_EQ(transcript.text, " beep boop boop");
  EXPECT_EQ(transcript.duration, 3);
  EXPECT_NEAR(transcript.segments.back().start, 2.1, 0.06);
}

TEST_F(Streams, BadAudioIsRefusedWholeAndTheStreamGoesOn) {
  Stream stream(transcriber_, options_);
  stream.push(morse("."));
  std::vector<float> bad = morse("-----");
  bad.back() = NAN;
  EXPECT_THAT(error_of([&] { stream.push(bad); }).value().what(), HasSubstr("sample 95999 is nan"));
  for (const int64_t start : {int64_t{-1}, int64_t{15'999}, INT64_MAX - 5})
    EXPECT_EQ(kind_of_error([&] { stream.push({{}, start, morse("-")}); }), ErrorKind::audio);
  stream.push({{}, 3600 * kSampleRate, morse(".")});
  stream.finish();
  const Transcript transcript = take_until(stream, Kind::end).transcript;
  EXPECT_EQ(transcript.text, " beep beep");
  EXPECT_NEAR(transcript.segments.back().start, 3600.1, 0.06);
}

TEST_F(Streams, ACancelWakesWhoeverWaitsAndSparesOtherStreams) {
  Stream stream(transcriber_, options_);
  Stream other(transcriber_, options_);
  other.push(morse("-."));
  auto taker =
      std::async(std::launch::async, [&] { return kind_of_error([&] { stream.take(); }); });
  stream.cancel();
  EXPECT_EQ(taker.get(), ErrorKind::cancelled);
  EXPECT_EQ(kind_of_error([&] { stream.push(morse(".")); }), ErrorKind::cancelled);
  other.finish();
  EXPECT_EQ(take_until(other, Kind::end).transcript.text, " boop beep");
}

TEST_F(Streams, OneMayOutliveItsTranscriber) {
  Stream stream(*std::make_unique<Transcriber>(Model::load("other.toy", model_.device())),
                options_);
  stream.push(morse("."));
  stream.finish();
  EXPECT_EQ(take_until(stream, Kind::end).transcript.text, " beep");
}

TEST_F(Streams, WhatTheModelCannotDoIsRefusedWithOneThatCan) {
  for (const TranscribeOptions& options : std::vector<TranscribeOptions>{{.mode = Mode::sequential},
                                                                         {.task = Task::translate},
                                                                         {.initial_prompt = "a"},
                                                                         {.hotwords = "a"},
                                                                         {.prefix = "a"},
                                                                         {.temperatures = {0.5}},
                                                                         {.beam_size = 2},
                                                                         {.repetition_penalty = 2},
                                                                         {.fold_padding = true}}) {
    const std::optional<Error> error =
        error_of([&] { const Stream stream(transcriber_, options); });
    ASSERT_TRUE(error);
    EXPECT_EQ(error->kind(), ErrorKind::invalid_argument);
    EXPECT_THAT(error->what(), HasSubstr("use one that can, such as small"));
  }
  EXPECT_THAT(error_of([&] { validate({.languages = {"de"}}, model_); }).value().what(),
              HasSubstr("knows only English, not 'de'"));
}

/// A named pipe that gets a WAV file of unknown length.
class StalledPipes : public Streams {
 protected:
  StalledPipes() { EXPECT_EQ(mkfifo(path_.c_str(), 0600), 0); }

  /// Returns once the reader has taken nearly all of it.
  Descriptor write_and_stall(std::span<const float> samples) const {
    using namespace std::string_view_literals;
    Descriptor pipe(::open(path_.c_str(), O_WRONLY));
    EXPECT_TRUE(
        pipe.write("RIFF\xff\xff\xff\xff"
                   "WAVEfmt \x10\0\0\0\3\0\1\0\x80\x3e\0\0\0\xfa\0\0\4\0\x20\0"
                   "data\xff\xff\xff\xff"sv));
    EXPECT_TRUE(pipe.write({reinterpret_cast<const char*>(samples.data()), samples.size_bytes()}));
    return pipe;
  }

  /// Transcribes the pipe, and makes `passed_` ready when a segment ends after so many seconds.
  std::future<Transcript> start(double seconds) {
    return std::async(std::launch::async, [this, seconds]() mutable {
      const auto on_segment = [&](const Segment& segment) {
        if (segment.end < seconds) return;
        seconds = INFINITY;
        passed_.set_value();
      };
      return transcriber_.transcribe(*open_audio(path_), options_,
                                     {.on_segment = on_segment, .cancel = &cancel_});
    });
  }

  bool has_passed() {
    return passed_.get_future().wait_for(kPatience) == std::future_status::ready;
  }

  TemporaryFolder folder_;
  std::filesystem::path path_ = folder_.path() / "pipe";
  std::promise<void> passed_;
  std::atomic<bool> cancel_ = false;
};

TEST_F(StalledPipes, GiveEveryCompleteWindowAndThenTheTextOfTheFile) {
  const std::string code = random_code(45);
  std::future<Transcript> result = start(35);
  {
    const Descriptor pipe = write_and_stall(morse(code));
    EXPECT_TRUE(has_passed());
  }
  EXPECT_EQ(result.get().text, text_of(code));
}

TEST_F(StalledPipes, HeedACancel) {
  std::future<Transcript> result = start(5);
  const Descriptor pipe = write_and_stall(morse(random_code(15)));
  EXPECT_TRUE(has_passed());
  cancel_ = true;
  EXPECT_EQ(kind_of_error([&] { result.get(); }), ErrorKind::cancelled);
}

TEST_F(StalledPipes, HeedACancelBeforeTheyHaveAWriter) {
  cancel_ = true;
  EXPECT_EQ(kind_of_error([&] { open_audio(path_, {}, {.cancel = &cancel_}); }),
            ErrorKind::cancelled);
}

}  // namespace
}  // namespace melisma::test
