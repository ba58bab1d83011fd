// Scripts and saved transcripts, as people have them.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "melisma/script.h"
#include "melisma/writers.h"
#include "property.h"
#include "text/speech.h"

namespace melisma::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string lines_in(std::string_view bytes, const std::string& encoding = {}) {
  std::string shown;
  for (const ScriptLine& line : parse_script(bytes, "talk", encoding).lines)
    shown +=
        fmt::format("{:g}-{:g} {}|", line.start.value_or(-1), line.end.value_or(-1), line.text);
  return shown;
}

std::string with_line_ends(std::string_view text, std::string_view end) {
  std::string changed;
  for (const char& byte : text) changed += byte == '\n' ? end : std::string_view(&byte, 1);
  return changed;
}

constexpr std::string_view kSrt =
    "1\n00:00:01,000 --> 00:00:02,500\n<i>It’s the café</i>\non the corner.\n\n"
    "2\n00:00:03,000 --> 00:00:04,000\n3\n\n"
    "3\n01:00:05,000 --> 01:00:06,000 X1:10\n{\\an8}a < b\n";
constexpr std::string_view kSrtLines = "1-2.5 It’s the café on the corner.|3-4 3|3605-3606 a < b|";

TEST(ScriptReader, ReadsSrtHoweverItWasSaved) {
  EXPECT_EQ(lines_in(kSrt), kSrtLines);
  EXPECT_EQ(lines_in("\ufeff\n\n" + std::string(kSrt) + "\n \n"), kSrtLines);
  for (const char* end : {"\r\n", "\r", "\r\r\n", " \t\n", "\n\n"})
    EXPECT_EQ(lines_in(with_line_ends(kSrt, end)), kSrtLines) << testing::PrintToString(end);
  EXPECT_EQ(lines_in("0:00:01.0-->00:02.50\n<I>It’s the café on the corner.</I>\n\n"
                     "00:00:03.000 --> 00:00:04.000\n3\n\n1:00:05 --> 1:00:06\na < b"),
            kSrtLines);
}

TEST(ScriptReader, DecodesUtf16AndCodePages) {
  const std::u16string_view wide = u"\ufeffCafé 語\r\n";
  EXPECT_EQ(lines_in({reinterpret_cast<const char*>(wide.data()), 2 * wide.size()}),
            "-1--1 Café 語|");
  EXPECT_EQ(lines_in("It\x92s the caf\xe9 on the corner of the street, and it is open"),
            "-1--1 It’s the café on the corner of the street, and it is open|");
  EXPECT_EQ(lines_in("\xc4\xe0", "windows-1251"), "-1--1 Да|");
  EXPECT_THAT(refusal_of([] { lines_in("caf\xe9", "UTF-8"); }),
              HasSubstr("talk: is not text in UTF-8"));
}

TEST(ScriptReader, ReadsWebVttAndLrc) {
  EXPECT_EQ(lines_in("WEBVTT - talk\nKind: captions\n\nNOTE\nnot said\n\nintro\n00:01.000 --> "
                     "00:02.000 line:0\n"
                     "<v Ann>R&amp;D <00:01.500><c.loud>now</c>&#33;\n"),
            "1-2 R&D now!|");
  EXPECT_EQ(lines_in("[ti:Song]\n[00:09.50][00:01.00]La la\n[00:05.00]<00:05.00>Oh\n[00:07.00]\n"),
            "1--1 La la|5--1 Oh|9.5--1 La la|");
  EXPECT_EQ(lines_in("[music]\n10:30:15\n<i>as it is</i>"),
            "-1--1 [music]|-1--1 10:30:15|-1--1 <i>as it is</i>|");
}

TEST(ScriptReader, NamesTheLineOfAMalformedCue) {
  const auto refusal = [](const std::string& more) {
    return refusal_of([&] { lines_in("1\n00:00:01,000 --> 00:00:02,000\nFine\n\n" + more); });
  };
  for (const char* times :
       {"00:00:03,000 -> 00:00:04,000", "00:00:03,000 --> soon", "00:61:03,000 --> 01:02:00,000",
        "00:00:03,000", "00:00:O3,000 --> 00:00:04,000"}) {
    EXPECT_THAT(refusal(fmt::format("2\n{}\nBad\n", times)), HasSubstr("talk: line 6: expected"))
        << times;
  }
  EXPECT_THAT(refusal("2\nNo times\n"), HasSubstr("line 6: expected the times of cue 2"));
  EXPECT_THAT(refusal("00:00:04,000 --> 00:00:03,000\nBad\n"),
              HasSubstr("line 5: the cue ends before"));
  EXPECT_THAT(refusal_of([] { lines_in("[00:01.00]Fine\n[00:0x]Bad"); }), HasSubstr("line 2"));
  EXPECT_THAT(refusal_of([] { lines_in(" \n...\n"); }), HasSubstr("has no words"));
  EXPECT_THAT(refusal_of([] { lines_in(std::string(Script::kMaxBytes + 1, 'a')); }),
              HasSubstr("limit of 16 MiB"));
}

TEST(ScriptReader, GivesLinesOrAnErrorForAnyText) {
  check_property([] {
    std::string text;
    for (int count = *rc::gen::inRange(0, 30); count > 0; --count) {
      text += *rc::gen::element<std::string>("WEBVTT", "\n", "\n\n", "1", "00:01.000", " --> ",
                                             "00:00:02,000 --> 00:00:03,000\n", "[", "]", "<", "i>",
                                             "&", "amp;", "word", "NOTE ", "\xe9", "語");
    }
    const std::string refusal = refusal_of([&] {
      for (const ScriptLine& line : parse_script(text, "talk").lines) {
        RC_ASSERT(line.text.find('\n') == std::string::npos);
        RC_ASSERT(!line.end || line.start <= line.end);
      }
    });
    RC_ASSERT(refusal == "no error" || refusal.starts_with("talk: "));
  });
}

std::string as_json(const Transcript& transcript) {
  return format_transcript(transcript, Format::json, {.token_logprobs = true});
}

TEST(TranscriptReader, GivesBackWhatWasWritten) {
  check_property(
      [] {
        Transcript talk = speech_of(
            "One " + *rc::gen::element<std::string>("\"NaN\"", "語 +。", "\\ / | two", "[[{"));
        talk.has_words = *rc::gen::arbitrary<bool>();
        if (*rc::gen::arbitrary<bool>()) talk.turns = {{0, 1, "Ann"}};
        for (Segment& segment : talk.segments) {
          if (!talk.has_words) put_words_away(segment);
          segment.avg_logprob = *rc::gen::element<double>(-0.25, NAN);
          segment.tokens = {7};
          segment.token_logprobs = {-0.1F};
          if (*rc::gen::arbitrary<bool>()) segment.channel = 1;
          if (*rc::gen::arbitrary<bool>()) segment.cue = {"vtt", "<b>One", "a\n", "line:0"};
        }
        const Transcript loaded = parse_transcript(as_json(talk), "talk");
        RC_ASSERT(as_json(loaded) == as_json(talk));
        RC_ASSERT(format_transcript(loaded, Format::ass) == format_transcript(talk, Format::ass));
      },
      100);
}

// As the first release wrote it, and openai/whisper does.
constexpr std::string_view kFirstJson =
    R"({"text": " Hi Shivon.", "segments": [{"id": 0, "seek": 0, "start": 1.0, "end": 3.0, "text": " Hi Shivon.", )"
    R"("tokens": [1, 2], "temperature": 0.0, "avg_logprob": NaN, "compression_ratio": 0.5, "no_speech_prob": 0.01, )"
    R"("words": [{"word": " Hi", "start": 1.0, "end": 2.0, "probability": 0.9}, )"
    R"({"word": " Shivon.", "start": 2.0, "end": 3.0, "probability": 0.5}]}], "language": "en"})";

std::string edited_json(std::string_view from, std::string_view to) {
  std::string json(kFirstJson);
  return json.replace(json.rfind(from), from.size(), to);
}

TEST(TranscriptReader, ReadsTheFirstVersionAndFollowsItsCorrections) {
  const auto words = [](const std::string& json) {
    const Transcript transcript = parse_transcript(json, "talk");
    std::string shown = transcript.text + ':';
    for (const Word& word : transcript.segments[0].words)
      shown += fmt::format("{} {:g}-{:g}", word.text, word.start, word.end);
    return shown;
  };
  EXPECT_EQ(words(std::string(kFirstJson)), " Hi Shivon.: Hi 1-2 Shivon. 2-3");
  EXPECT_EQ(words(edited_json(" Hi Shivon.", " Hi, Siobhan!")),
            " Hi, Siobhan!: Hi, 1-2 Siobhan! 2-3");
  EXPECT_EQ(words(edited_json(R"(1.0, "end": 3.0)", R"(11, "end": 15)")),
            " Hi Shivon.: Hi 11-13 Shivon. 13-15");
  std::vector<std::string> warnings;
  parse_transcript(edited_json(" Shivon.", " Ann."), "talk",
                   [&](const std::string& line) { warnings.push_back(line); });
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("their words differ")));
}

TEST(TranscriptReader, NamesWhatIsWrong) {
  const auto refusal = [](const std::string& json) {
    return refusal_of([&] { parse_transcript(json, "talk"); });
  };
  EXPECT_EQ(refusal(edited_json("2.0, \"end", "\"2\", \"end")),
            "talk: segments[0].words[1].start: expected a number");
  EXPECT_THAT(refusal(edited_json(R"("start": 1.0, "end": 3.0)", R"("end": 3.0)")),
              HasSubstr("segments[0].start: is missing"));
  EXPECT_THAT(refusal(edited_json(" Hi Shivon.", "\"Hi\"")),
              HasSubstr("line 1: is not JSON, near"));
  EXPECT_THAT(refusal("[]"), HasSubstr("is not a transcript"));
  EXPECT_THAT(refusal(std::string(100'000, '[')), HasSubstr("nested"));
}

}  // namespace
}  // namespace melisma::test
