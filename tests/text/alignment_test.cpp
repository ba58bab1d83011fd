// From what was heard to the times of a script.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "melisma/text.h"
#include "property.h"
#include "text/script_alignment.h"
#include "text/speech.h"
#include "text/writers.h"

namespace melisma::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// Each word that was heard lasts a second.
struct Aligned {
  Aligned(const std::string& script, const std::string& speech,
          const std::vector<FrameRange>& lost = {})
      : Aligned(script, speech_of(speech, 1), lost) {}
  Aligned(const std::string& script, Transcript heard, const std::vector<FrameRange>& lost = {})
      : transcript(std::move(heard)) {
    transcript.segments =
        align_script(ScriptIndex(std::make_shared<Script>(parse_script(script, "talk"))),
                     {transcript.segments, lost, transcript.duration},
                     [&](const std::string& line) { warnings.push_back(line); });
    transcript.layout = Layout::lines;
  }

  std::string lines() const {
    std::string shown;
    for (const Segment& line : transcript.segments)
      shown += is_unspoken(line) ? "- " : fmt::format("{:g}-{:g} ", line.start, line.end);
    return std::string(strip(shown));
  }

  std::string words(size_t line) const {
    std::string shown;
    for (const Word& word : transcript.segments[line].words)
      shown += fmt::format("{}@{:g}", word.text, word.start);
    return shown;
  }

  Transcript transcript;
  std::vector<std::string> warnings;
};

/// So many words that no other sentence has.
std::string sentence(int number, int words = 5) {
  std::string text;
  for (int i = 0; i < words; ++i) {
    const size_t hash = std::hash<std::string>()(fmt::format("{} {}", number, i));
    for (size_t letter = 0; letter < 6; ++letter)
      text += static_cast<char>('a' + (hash >> (8 * letter)) % 26);
    text += ' ';
  }
  return text;
}

TEST(ScriptAlignment, KeepsTheUsersWordsAndTimesNumbersAndNames) {
  const Aligned aligned(
      "In 1455, Ann Smyth paid $43,000 (really).\n\nIt was a well-known café!",
      "in fourteen fifty five ann smith paid $43 +,000 really | it was a well known cafe");
  EXPECT_EQ(aligned.words(0), "In@0 1455,@1 Ann@4 Smyth@5 paid@6 $43,000@7 (really).@9");
  EXPECT_EQ(aligned.lines(), "0-10 11-17");
  EXPECT_EQ(aligned.transcript.segments[1].text, "It was a well-known café!");
  EXPECT_LT(aligned.transcript.segments[0].confidence, aligned.transcript.segments[1].confidence);
  EXPECT_THAT(aligned.warnings, IsEmpty());
}

TEST(ScriptAlignment, MatchesChineseInEitherScript) {
  EXPECT_EQ(
      Aligned("我們學習漢語。\n這個問題很難", "+我们 +学习 +汉语 | +这个 +问题 +很难").lines(),
      "0-3 4-7");
}

TEST(ScriptAlignment, ReportsWhatOnlyOneSideHasAndMovesNothingElse) {
  const Aligned aligned(fmt::format("{}\nThe {}\nThe {}\n[music]\n{}", sentence(9), sentence(1),
                                    sentence(3), sentence(4)),
                        fmt::format("The {} | The {} | The {} | | | | | | | | | | | | {}",
                                    sentence(1), sentence(2), sentence(3), sentence(4)));
  EXPECT_EQ(aligned.lines(), "- 0-6 14-20 20-32 32-37");
  EXPECT_THAT(aligned.warnings, ElementsAre(HasSubstr("line 1 of talk went unheard"),
                                            HasSubstr("from 7.0 s to 13.0 s is not in talk"),
                                            HasSubstr("from 20.0 s to 32.0 s, before line 5")));
  EXPECT_THAT(format_transcript(aligned.transcript, Format::srt),
              testing::Not(HasSubstr(sentence(9, 1))));
}

TEST(ScriptAlignment, FindsTimeForAMissedWordButNotForAMissedSentence) {
  const Aligned aligned(sentence(1) + "um " + sentence(2) + sentence(7, 12) + sentence(3),
                        sentence(1) + sentence(2) + sentence(3));
  const std::vector<Word>& words = aligned.transcript.segments[0].words;
  EXPECT_LT(words[5].start, words[5].end);
  EXPECT_EQ(words[11].start, words[22].end);
  EXPECT_EQ(words[23].start, 10);
  EXPECT_THAT(aligned.warnings, ElementsAre(HasSubstr("12 words in line 1")));
}

TEST(ScriptAlignment, PutsALineThatWasNotHeardOnSpeechThatGaveNoWords) {
  const std::string script = sentence(1) + '\n' + sentence(2) + '\n' + sentence(3);
  const std::string speech = sentence(1) + "| | | | | " + sentence(3);
  EXPECT_EQ(Aligned(script, speech).lines(), "0-5 - 10-15");
  EXPECT_EQ(Aligned(script, speech, {{600, 900}}).lines(), "0-5 6-9 10-15");
}

TEST(ScriptAlignment, FollowsEachSideOfACall) {
  Transcript call = speech_of(sentence(1) + "/ " + sentence(2) + "/ " + sentence(3), 1);
  for (int i = 0; Segment & segment : call.segments) segment.channel = i++ % 2;
  const Aligned aligned(sentence(1) + sentence(3) + '\n' + sentence(2), call);
  EXPECT_EQ(aligned.lines(), "0-15 5-10");
  EXPECT_EQ(aligned.transcript.segments[1].channel, 1);
}

TEST(ScriptAlignment, FindsOneChapterInABookAndEachTurnOfAChorus) {
  std::string book;
  for (int i = 0; i < 3000; ++i) book += sentence(i) + '\n';
  const Aligned chapter(book, sentence(1700) + "| " + sentence(1701));
  EXPECT_EQ(chapter.transcript.segments[1701].start, 6);
  EXPECT_THAT(chapter.warnings,
              ElementsAre(HasSubstr("lines 1 to 1700"), HasSubstr("lines 1703 to 3000")));

  std::string song;
  for (int i = 0; i < 100; ++i) song += sentence(0) + '\n';
  EXPECT_EQ(Aligned(song, song).transcript.segments[77].start, 5 * 77);
}

TEST(ScriptAlignment, RefusesATextForOtherAudio) {
  EXPECT_THAT(
      refusal_of([] { Aligned(sentence(1, 30) + "one of the", sentence(2, 30) + "one of the"); }),
      HasSubstr("talk does not belong to this audio"));
  EXPECT_THAT(refusal_of([] { Aligned("Hello", "|"); }), HasSubstr("does not belong"));
}

TEST(ScriptAlignment, GivesEveryWordInOrderWhateverWasHeard) {
  check_property([] {
    std::string script = sentence(1, 12);
    std::string speech = script;
    for (int count = *rc::gen::inRange(0, 30); count > 0; --count) {
      const auto word = *rc::gen::element<std::string>("a ", "the ", "42 ", "x-ray ", "語", "[ha] ",
                                                       "... ", "end. ");
      const int side = *rc::gen::inRange(0, 5);
      if (side != 0) script += word + (side == 2 ? "\n" : "");
      if (side != 1) speech += word + (side == 3 ? " | " : "");
    }
    const std::vector<ScriptLine> lines = parse_script(script).lines;
    const Transcript aligned = Aligned(script, speech).transcript;
    RC_ASSERT(aligned.segments.size() == lines.size());
    double now = 0;
    for (size_t i = 0; i < lines.size(); ++i) {
      std::string text;
      for (const Word& word : aligned.segments[i].words) {
        RC_ASSERT(word.start >= now);
        RC_ASSERT(word.end >= word.start);
        now = word.end;
        text += word.text;
      }
      RC_ASSERT(text == lines[i].text);
    }
    RC_ASSERT(now <= aligned.duration);
  });
}

/// A cue every 6 s, lasting 5.5 s, of which every tenth is a sound. Some are cut from the film.
struct Film {
  Film(double offset, double rate, int first_cut = 0, int end_cut = 0) {
    for (int i = 0; i < 60; ++i) {
      const auto time = [&](double seconds) {
        return format_time(to_milliseconds(offset + rate * (6 * i + seconds)), ',');
      };
      srt += fmt::format("{} --> {}\n<i>{}</i>\n\n", time(0), time(5.5),
                         i % 10 == 5 ? "[music]" : sentence(i));
      const bool is_cut = i >= first_cut && i < end_cut;
      if (!is_cut) speech += i % 10 == 5 ? "| | | | | | " : sentence(i) + "| / ";
      starts.push_back(is_cut ? -1 : 6 * (i < first_cut ? i : i - end_cut + first_cut));
    }
  }

  std::string srt;
  std::string speech;
  std::vector<double> starts;
};

TEST(CueFit, UndoesAnOffsetAFrameRateAndACutScene) {
  for (const Film& film :
       {Film(8, 23.976 / 25), Film(100, 1.017), Film(3, 25 / 24.0, 22, 28), Film(0, 1, 26, 35)}) {
    const Aligned aligned(film.srt, film.speech);
    for (size_t i = 0; i < film.starts.size(); ++i) {
      const Segment& cue = aligned.transcript.segments[i];
      ASSERT_EQ(is_unspoken(cue), film.starts[i] < 0) << i;
      if (is_unspoken(cue)) continue;
      EXPECT_NEAR(cue.start, film.starts[i], 0.02) << i;
      EXPECT_NEAR(cue.end, film.starts[i] + 5.5, 0.02) << i;
    }
    EXPECT_EQ(aligned.warnings.size(), std::ranges::count(film.starts, -1) > 0 ? 1U : 0U);
  }
}

TEST(CueFit, KeepsACuesLinesTagsAndSettings) {
  const std::string vtt =
      "WEBVTT\n\nSTYLE\n::cue { color: red }\n\nfirst\n00:1{0}.000 --> 00:1{1}.000 line:0\n"
      "<v Ann><i>One &amp;</i>\ntwo <00:00:1{2}.000>three\n\n";
  const auto at = [&](int start) {
    std::string text = vtt;
    for (const int part : {0, 1, 2})
      text.replace(text.find(fmt::format("1{{{}}}", part)), 4,
                   fmt::format("{:02}", start + (part == 0 ? 0 : 4 - part)));
    return text;
  };
  Aligned aligned(at(10), "| one two three");
  EXPECT_EQ(format_transcript(aligned.transcript, Format::vtt), at(1));
  EXPECT_EQ(format_transcript(aligned.transcript, Format::srt),
            "1\n00:00:01,000 --> 00:00:04,000\n<i>One &</i>\ntwo three\n\n");
  aligned.transcript.segments[0].text = "One, two";
  EXPECT_THAT(format_transcript(aligned.transcript, Format::srt), HasSubstr("One"));
  EXPECT_THAT(format_transcript(aligned.transcript, Format::srt), testing::Not(HasSubstr("<i>")));
}

}  // namespace
}  // namespace melisma::test
