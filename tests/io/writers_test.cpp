#include "melisma/writers.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>
#include <sys/resource.h>

#include <csignal>
#include <fstream>
#include <limits>

namespace melisma {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::ThrowsMessage;

Transcript read_transcript(const json& recorded) {
  Transcript transcript;
  transcript.text = recorded.at("text");
  transcript.language = recorded.at("language");
  for (const json& from : recorded.at("segments")) {
    Segment& segment = transcript.segments.emplace_back();
    segment.seek = from.at("seek");
    segment.start = from.at("start");
    segment.end = from.at("end");
    segment.text = from.at("text");
    from.at("tokens").get_to(segment.tokens);
    segment.temperature = from.at("temperature");
    segment.avg_logprob = from.at("avg_logprob");
    segment.compression_ratio = from.at("compression_ratio");
    segment.no_speech_prob = from.at("no_speech_prob");
    transcript.has_words = from.contains("words");
    for (const json& word : from.value("words", json::array())) {
      segment.words.push_back(
          {word.at("word"), word.at("start"), word.at("end"), word.at("probability")});
    }
  }
  return transcript;
}

Transcript saying(const std::string& text) {
  Transcript transcript;
  transcript.segments.emplace_back().end = 1;
  transcript.text = transcript.segments[0].text = text;
  return transcript;
}

std::string cue(Format format, const std::string& text) {
  return (format == Format::srt ? "1\n00:00:00,000 --> 00:00:01,000\n"
                                : "WEBVTT\n\n00:00.000 --> 00:01.000\n") +
         text + "\n\n";
}

// The right channel speaks in the middle of the left one's sentence.
Transcript overlapping_call() {
  Transcript transcript;
  transcript.has_words = true;
  transcript.segments.resize(2);
  transcript.segments[0].words = {{" One", 0, 1}, {" two", 1, 2}, {" three", 2, 3}};
  transcript.segments[0].channel = 0;
  transcript.segments[1].words = {{" Yes", 0.5, 1.5}};
  transcript.segments[1].channel = 1;
  return transcript;
}

TEST(Writers, KeepEachCueToOneChannelAndAllInOrder) {
  EXPECT_EQ(format_transcript(overlapping_call(), Format::vtt,
                              {.max_line_width = 10, .max_line_count = 1}),
            "WEBVTT\n\n"
            "00:00.000 --> 00:02.000\nOne two\n\n"
            "00:00.500 --> 00:01.500\nYes\n\n"
            "00:02.000 --> 00:03.000\nthree\n\n");
}

TEST(Writers, HighlightOverlappingTracksApart) {
  Transcript transcript = overlapping_call();
  for (Segment& segment : transcript.segments) std::swap(segment.track, segment.channel);
  const WriterOptions options = {
      .max_line_width = 40, .max_line_count = 2, .highlight_words = true};
  EXPECT_EQ(format_transcript(transcript, Format::vtt, options),
            "WEBVTT\n\n"
            "00:00.000 --> 00:01.000\n<u>One</u> two three\n\n"
            "00:00.500 --> 00:01.500\n<u>Yes</u>\n\n"
            "00:01.000 --> 00:02.000\nOne <u>two</u> three\n\n"
            "00:02.000 --> 00:03.000\nOne two <u>three</u>\n\n");
}

TEST(Writers, GiveTheBytesOfOpenAiWhisper) {
  const std::map<std::string, Format> formats = {
      {"txt", Format::txt}, {"vtt", Format::vtt}, {"srt", Format::srt}, {"tsv", Format::tsv}};
  const json fixtures =
      json::parse(std::ifstream(MELISMA_SOURCE_DIR "/tests/io/writer_fixtures.json"));
  ASSERT_THAT(fixtures, Not(IsEmpty()));
  for (const json& fixture : fixtures) {
    const std::string recorded = fixture.at("json");
    const Transcript transcript = read_transcript(json::parse(recorded));
    EXPECT_EQ(format_transcript(transcript, Format::json), recorded);
    for (const json& document : fixture.at("documents")) {
      const json& layout = document.at("options");
      const WriterOptions options{
          layout.value("max_line_width", 0), layout.value("max_line_count", 0),
          layout.value("max_words_per_line", 0), layout.value("highlight_words", false)};
      EXPECT_EQ(format_transcript(transcript, formats.at(document.at("format")), options),
                document.at("text").get<std::string>())
          << document.at("format") << layout;
    }
  }
}

TEST(Writers, VttEscapesMarkup) {
  EXPECT_EQ(format_transcript(saying(" <i>R&D</i> --> 2 > 1"), Format::vtt),
            cue(Format::vtt, "&lt;i&gt;R&amp;D&lt;/i&gt; --&gt; 2 &gt; 1"));
}

TEST(Writers, SrtBreaksUpMarkupAndLeavesTheRest) {
  EXPECT_EQ(format_transcript(saying(" <i> --> &lt; {\\an8}"), Format::srt),
            cue(Format::srt, "<\u2060i> --\u2060> &lt\u2060; {\u2060\\\u2060an8}"));
  EXPECT_EQ(format_transcript(saying(" >> R&D is hard; 2 > 1"), Format::srt),
            cue(Format::srt, ">> R&D is hard; 2 > 1"));
}

TEST(Writers, AnArrowAcrossTwoWordsIsEscaped) {
  Transcript transcript = saying(" -->");
  transcript.has_words = true;
  transcript.segments[0].words = {{" --", 0, 0.5, 1}, {">", 0.5, 1, 1}};
  EXPECT_EQ(format_transcript(transcript, Format::vtt), cue(Format::vtt, "--&gt;"));
  EXPECT_EQ(format_transcript(transcript, Format::srt), cue(Format::srt, "--\u2060>"));
}

TEST(Writers, LineBreaksInSpeechBecomeSpaces) {
  const Transcript transcript = saying("\na\n\nb\rc\u2028d\033e\n");
  EXPECT_EQ(format_transcript(transcript, Format::txt), "a  b c d e\n");
  EXPECT_EQ(format_transcript(transcript, Format::tsv), "start\tend\ttext\n0\t1000\ta  b c d e\n");
  EXPECT_EQ(format_transcript(transcript, Format::srt), cue(Format::srt, "a  b c d e"));
  EXPECT_EQ(format_transcript(transcript, Format::vtt), cue(Format::vtt, "a  b c d e"));
}

TEST(Writers, InvalidUtf8IsReplaced) {
  const Transcript transcript = saying(" 語\xe8\xaa");
  for (const Format format : {Format::txt, Format::vtt, Format::srt, Format::tsv}) {
    EXPECT_THAT(format_transcript(transcript, format), HasSubstr("語\ufffd\n"));
  }
  EXPECT_THAT(format_transcript(transcript, Format::json), HasSubstr(R"(" \u8a9e\ufffd")"));
}

TEST(Writers, TsvTextOpensNoFormulaOrQuotation) {
  for (const std::string text : {"=1+1", "+44 20", "- Yes.", "@home", "\"Well"}) {
    EXPECT_EQ(format_transcript(saying(" " + text), Format::tsv),
              "start\tend\ttext\n0\t1000\t\u2060" + text + "\n");
  }
}

TEST(Writers, JsonHasTokenLogprobsOnlyWhenAsked) {
  Transcript transcript = saying(" a");
  transcript.segments[0].token_logprobs = {-0.1F, 0, -std::numeric_limits<float>::infinity()};
  EXPECT_THAT(format_transcript(transcript, Format::json), Not(HasSubstr("token_logprobs")));
  EXPECT_THAT(format_transcript(transcript, Format::json, {.token_logprobs = true}),
              HasSubstr(R"("no_speech_prob": 0.0, "token_logprobs": [-0.1, 0.0, null]})"));
}

TEST(Writers, RefuseANegativeLimit) {
  EXPECT_THAT(
      [] { format_transcript({}, Format::srt, {.max_line_count = -1}); },
      ThrowsMessage<Error>(HasSubstr("max line count: expected a whole number from 0, got -1")));
}

class WrittenFile : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = testing::TempDir() + "melisma-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    folder_ = name;
  }
  void TearDown() override { fs::remove_all(folder_); }

  std::vector<fs::path> files() const { return {fs::directory_iterator(folder_), {}}; }

  static std::string contents(const fs::path& path) {
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  fs::path folder_;
};

TEST_F(WrittenFile, ReplacesTheOldOneEvenUnderTheLongestName) {
  const fs::path path = folder_ / std::string(255, 'a');
  write_transcript(saying(" A longer old text"), Format::txt, path);
  write_transcript(saying(" new"), Format::txt, path);
  EXPECT_EQ(contents(path), "new\n");
  EXPECT_THAT(files(), ElementsAre(path));
}

TEST_F(WrittenFile, IsUntouchedWhenWritingFailsPartWay) {
  const fs::path path = folder_ / "talk.txt";
  write_transcript(saying(" old"), Format::txt, path);

  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{100, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  std::vector<std::string> errors;
  for (const size_t bytes : {200, 200'000}) {  // Within the stream's buffer, and past it.
    try {
      write_transcript(saying(std::string(bytes, 'x')), Format::txt, path);
    } catch (const Error& error) {
      errors.emplace_back(error.what());
    }
  }
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);

  const std::string expected = "cannot write " + path.string() + ": File too large";
  EXPECT_THAT(errors, ElementsAre(expected, expected));
  EXPECT_EQ(contents(path), "old\n");
  EXPECT_THAT(files(), ElementsAre(path));
}

TEST_F(WrittenFile, NamesAMissingFolder) {
  EXPECT_THAT([&] { write_transcript({}, Format::txt, folder_ / "absent/talk.txt"); },
              ThrowsMessage<Error>(HasSubstr("absent/talk.txt: No such file or directory")));
}

}  // namespace
}  // namespace melisma
