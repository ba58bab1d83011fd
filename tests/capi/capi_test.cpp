// The C API, through the shared library.
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <future>
#include <memory>
#include <set>
#include <vector>

#include "capi/capi_fixture.h"
#include "melisma/hub.h"
#include "melisma/transcriber.h"
#include "support/temporary_folder.h"

namespace capi_test {
namespace {

void expect_same(const melisma_segment& actual, const melisma::Segment& expected) {
  EXPECT_EQ(std::tie(actual.text, actual.start, actual.end),
            std::tie(expected.text, expected.start, expected.end));
  EXPECT_EQ(std::tie(actual.avg_logprob, actual.no_speech_prob),
            std::tie(expected.avg_logprob, expected.no_speech_prob));
  EXPECT_EQ(std::tie(actual.seek, actual.temperature, actual.compression_ratio),
            std::tie(expected.seek, expected.temperature, expected.compression_ratio));
  EXPECT_EQ(std::vector(actual.tokens, actual.tokens + actual.token_count), expected.tokens);
  EXPECT_EQ(std::vector(actual.token_logprobs, actual.token_logprobs + actual.token_count),
            expected.token_logprobs);
  EXPECT_STREQ(actual.language, "en");
  EXPECT_EQ(std::pair(actual.track, actual.channel), std::pair(-1, -1));
  ASSERT_EQ(actual.word_count, expected.words.size());
  for (size_t index = 0; index < actual.word_count; ++index) {
    const auto& [text, start, end, probability, speaker] = expected.words[index];
    const melisma_word& word = *actual.words[index];
    EXPECT_EQ(std::tie(word.text, word.start, word.end, word.probability, word.speaker),
              std::tie(text, start, end, probability, speaker));
  }
}

TEST_F(CApi, GivesWhatTheCxxApiGives) {
  using namespace melisma;
  const Transcript expected =
      Transcriber(Model::load(fetch_model("tiny"), Device::open()))
          .transcribe(*open_audio(kHello), {.beam_size = 2, .word_timestamps = true});
  ASSERT_GT(expected.segments.size(), 1);

  auto unheard = std::span(expected.segments);
  const auto hear = [](const melisma_segment* segment, void* context) {
    auto& rest = *static_cast<decltype(unheard)*>(context);
    ASSERT_FALSE(rest.empty());
    expect_same(*segment, rest.front());
    rest = rest.subspan(1);
  };
  double done = 0;
  melisma_options_on_segment(options, hear, &unheard);
  melisma_options_on_progress(
      options, [](double seconds, void* out) { *static_cast<double*>(out) = seconds; }, &done);
  set("beam_size", 2);
  set("word_timestamps", 1);
  ASSERT_EQ(melisma_transcribe_file(model, kHello, options, &transcript, &message), MELISMA_OK);

  EXPECT_EQ(message, nullptr);
  EXPECT_TRUE(unheard.empty());
  EXPECT_EQ(done, expected.duration);
  EXPECT_EQ(melisma_transcript_text(transcript), expected.text);
  EXPECT_STREQ(melisma_transcript_language(transcript), "en");
  EXPECT_EQ(melisma_transcript_duration(transcript), expected.duration);
  ASSERT_EQ(melisma_transcript_segment_count(transcript), expected.segments.size());
  for (size_t index = 0; index < expected.segments.size(); ++index) {
    expect_same(*melisma_transcript_segment(transcript, index), expected.segments[index]);
  }
  EXPECT_EQ(melisma_transcript_segment(transcript, expected.segments.size()), nullptr);
}

TEST_F(CApi, ChoosesTracksAndChannels) {
  const melisma::test::TemporaryFolder folder;
  const std::string film = folder / "film.mka";
  const std::string make = std::string("ffmpeg -nostdin -v error -t 1.75 -i '") + kHello +
                           "' -map 0 -map 0 -ac:1 2 -c:a flac '" + film + "'";
  ASSERT_EQ(std::system(make.c_str()), 0);
  const auto origins = [&] {
    melisma_transcript_free(transcript);
    EXPECT_EQ(melisma_transcribe_file(model, film.c_str(), options, &transcript, nullptr),
              MELISMA_OK);
    std::set<std::pair<int, int>> found;
    for (size_t id = 0; transcript && id < melisma_transcript_segment_count(transcript); ++id) {
      const melisma_segment& segment = *melisma_transcript_segment(transcript, id);
      found.emplace(segment.track, segment.channel);
    }
    return found;
  };
  using testing::Pair;
  set("language", "en-US");
  set("audio_track", "all");
  EXPECT_THAT(origins(), testing::ElementsAre(Pair(0, -1), Pair(1, -1)));
  set("audio_track", 1);
  set("channels", "split");
  EXPECT_THAT(origins(), testing::ElementsAre(Pair(-1, 0), Pair(-1, 1)));
}

TEST_F(CApi, RefusesToChooseTracksOrChannelsOfSamples) {
  set("audio_track", 0);
  expect_wrong_call(transcribe({}), "are for files");
  set("audio_track", "");
  set("channels", "split");
  expect_wrong_call(transcribe({}), "are for files");
  set("channels", "auto");
  EXPECT_EQ(transcribe({}), MELISMA_OK);
}

TEST_F(CApi, FormatsATranscript) {
  set("word_timestamps", 1);
  set("highlight_words", 1);
  ASSERT_EQ(transcribe(greeting()), MELISMA_OK);
  char* document = nullptr;
  ASSERT_EQ(melisma_transcript_format(transcript, "vtt", options, &document, nullptr), MELISMA_OK);
  EXPECT_THAT(document, testing::AllOf(testing::StartsWith("WEBVTT"), HasSubstr("<u>Hello")));
  melisma_string_free(document);

  expect_wrong_call(melisma_transcript_format(transcript, "doc", nullptr, &document, &message),
                    "format: expected one of txt, vtt, srt, tsv, json, rttm, lrc, ass, got 'doc'");
  EXPECT_EQ(document, nullptr);
}

TEST_F(CApi, ServesSeveralThreadsWithOneModel) {
  const auto text = [samples = greeting()] {
    melisma_transcript* result = nullptr;
    melisma_transcribe_samples(model, samples.data(), samples.size(), nullptr, &result, nullptr);
    const Owned<melisma_transcript> owned(result, melisma_transcript_free);
    return std::string(owned ? melisma_transcript_text(result) : "");
  };
  auto other = std::async(std::launch::async, text);
  EXPECT_THAT(text(), HasSubstr("welcome"));
  EXPECT_THAT(other.get(), HasSubstr("welcome"));
}

TEST_F(CApi, TakesListsAndUnsetsOptions) {
  const std::vector<double> clips = {0, 0.5, 0.25};
  melisma_options_set_numbers(options, "clip_timestamps", clips.data(), clips.size(), nullptr);
  expect_wrong_call(transcribe({}), "a clip from 0.25");
  melisma_options_set_numbers(options, "clip_timestamps", nullptr, 0, nullptr);

  set("language", "en, Elvish");
  expect_wrong_call(transcribe({}), "got 'Elvish'");
  set("language", "German");

  set("length_penalty", 2);
  expect_wrong_call(transcribe({}), "length penalty");
  melisma_options_set_numbers(options, "length_penalty", nullptr, 0, nullptr);

  ASSERT_EQ(transcribe({}), MELISMA_OK);
  EXPECT_STREQ(melisma_transcript_language(transcript), "de");
  EXPECT_EQ(melisma_transcript_segment_count(transcript), 0);
}

TEST_F(CApi, RefusesWrongOptionsAndKeepsTheOldValues) {
  const auto number = [&](const char* name, double value) {
    return melisma_options_set_number(options, name, value, &message);
  };
  const auto text = [&](const char* name, const char* value) {
    return melisma_options_set_text(options, name, value, &message);
  };
  set("language", "fr");
  expect_wrong_call(number("beams", 2), "there is no option called 'beams'");
  expect_wrong_call(number("language", 1), "language: expected one name or several, got 1");
  expect_wrong_call(text("beam_size", "2"),
                    "beam_size: expected a whole number from 1 to 32, got '2'");
  expect_wrong_call(text("task", "sing"), "one of transcribe, translate, got 'sing'");
  expect_wrong_call(number("vad", 2), "vad: expected true (1) or false (0)");
  for (const double value : {1.5, 1e10, -1.0, static_cast<double>(NAN)}) {
    expect_wrong_call(number("seed", value), "seed: expected a whole number");
  }
  expect_wrong_call(melisma_options_set_numbers(options, "beam_size", nullptr, 0, &message),
                    "got none");

  ASSERT_EQ(transcribe({}), MELISMA_OK);
  EXPECT_STREQ(melisma_transcript_language(transcript), "fr");
}

TEST_F(CApi, RefusesNullPointers) {
  expect_wrong_call(melisma_model_load(nullptr, nullptr, nullptr, &message), "result");
  expect_wrong_call(melisma_options_set_text(nullptr, "task", "translate", &message), "options");
  expect_wrong_call(melisma_options_set_text(options, nullptr, "", &message), "name");
  expect_wrong_call(melisma_options_set_text(options, "prefix", nullptr, &message), "value");
  expect_wrong_call(melisma_transcribe_file(nullptr, kHello, nullptr, &transcript, &message),
                    "model");
  expect_wrong_call(melisma_transcribe_file(model, nullptr, nullptr, &transcript, &message),
                    "path");
  expect_wrong_call(melisma_transcribe_samples(model, nullptr, 1, nullptr, &transcript, &message),
                    "samples");
}

TEST_F(CApi, TellsFailuresApart) {
  const melisma::test::TemporaryFolder folder;
  const std::string junk = folder / "junk.bin";
  std::ofstream(junk) << "neither a model nor a recording";
  expect_failure(melisma_transcribe_file(model, junk.c_str(), nullptr, &transcript, &message),
                 MELISMA_AUDIO_ERROR, junk);
  expect_failure(transcribe({0, NAN}), MELISMA_AUDIO_ERROR, "sample 1");

  melisma_model* other = model;
  expect_failure(melisma_model_load(junk.c_str(), nullptr, &other, &message), MELISMA_MODEL_ERROR,
                 junk);
  EXPECT_EQ(other, nullptr);
  set("model_dir", folder.path());
  set("offline", 1);
  expect_failure(melisma_model_load("tiny", options, &other, &message), MELISMA_NETWORK_ERROR,
                 "tiny");
  set("device", "cuda:99");
  expect_failure(melisma_model_load("tiny", options, &other, &message), MELISMA_DEVICE_ERROR,
                 "cuda");
}

TEST_F(CApi, WarnsOfAFileThatIsCutShort) {
  const melisma::test::TemporaryFolder folder;
  const std::string cut = folder / "cut.flac";
  std::filesystem::copy_file(kHello, cut);
  std::filesystem::resize_file(cut, 40'000);
  std::string heard;
  melisma_options_on_warning(
      options, [](const char* line, void* out) { *static_cast<std::string*>(out) = line; }, &heard);
  EXPECT_EQ(melisma_transcribe_file(model, cut.c_str(), options, &transcript, nullptr), MELISMA_OK);
  EXPECT_THAT(heard, HasSubstr(cut));
}

TEST_F(CApi, CancelsPartWayAndGoesOnWorking) {
  const Owned<melisma_cancel> cancel(melisma_cancel_create(), melisma_cancel_free);
  const auto stop = [](const melisma_segment*, void* context) {
    melisma_cancel_request(static_cast<melisma_cancel*>(context));
  };
  melisma_options_set_cancel(options, cancel.get());
  melisma_options_on_segment(options, stop, cancel.get());
  set("mode", "sequential");
  std::vector<float> two_windows = greeting();
  two_windows.resize(40 * melisma::kSampleRate);
  expect_failure(transcribe(two_windows), MELISMA_CANCELLED, "cancelled");
  EXPECT_EQ(transcript, nullptr);

  melisma_options_set_cancel(options, nullptr);
  EXPECT_EQ(transcribe(greeting()), MELISMA_OK);
}

TEST_F(CApi, AlignsAScript) {
  const auto align = [&](std::string_view text) {
    melisma_script* script = nullptr;
    const melisma_status status =
        melisma_script_parse(text.data(), text.size(), nullptr, options, &script, &message);
    const Owned<melisma_script> owned(script, melisma_script_free);
    return status != MELISMA_OK
               ? status
               : melisma_align_file(model, kHello, script, options, &transcript, &message);
  };
  expect_failure(align("00:02.000 --> 00:01.000\nHello"), MELISMA_TEXT_ERROR, "line 1");
  expect_failure(align("Quite other words"), MELISMA_TEXT_ERROR, "does not belong");
  expect_failure(melisma_transcript_load(kHello, options, &transcript, &message),
                 MELISMA_TEXT_ERROR, kHello);
  ASSERT_EQ(align("HELLO and welcome\nThis short recording"), MELISMA_OK);
  const melisma_segment& second = *melisma_transcript_segment(transcript, 1);
  EXPECT_STREQ(second.text, "This short recording");
  EXPECT_EQ(second.word_count, 3U);
  EXPECT_NEAR(second.start, 1.65, 0.2);
  EXPECT_GT(second.confidence, 0.5);
}

TEST_F(CApi, LetsNoExceptionOut) {
  melisma_options_on_progress(
      options, [](double, void*) { throw 1; }, nullptr);
  expect_failure(transcribe({}), MELISMA_OTHER_ERROR, "a callback threw");
  melisma_options_on_progress(
      options, [](double, void*) { throw std::bad_alloc(); }, nullptr);
  expect_failure(transcribe({}), MELISMA_OUT_OF_MEMORY, "out of memory");
}

}  // namespace
}  // namespace capi_test
