#include <gmock/gmock.h>

#include "melisma/script.h"
#include "property.h"
#include "text/letters.h"
#include "text/speech.h"
#include "text/subtitle.h"

namespace melisma::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> texts_of(const Transcript& transcript, const WriterOptions& options = {}) {
  std::vector<std::string> texts;
  for (const Subtitle& cue : make_subtitles(transcript, options, {true})) {
    texts.emplace_back();
    for (const PlacedWord& word : cue.words)
      texts.back() += (word.after_line_break ? "\n" : "") + word.text;
  }
  return texts;
}

std::vector<std::pair<int64_t, int64_t>> times_of(const Transcript& transcript,
                                                  const WriterOptions& options = {}) {
  std::vector<std::pair<int64_t, int64_t>> times;
  for (const Subtitle& cue : make_subtitles(transcript, options, {}))
    times.emplace_back(cue.start, cue.end);
  return times;
}

std::string pieces_of(std::string_view text) {
  std::string shown;
  for (const std::string_view word : split_at_breaks(text))
    shown.append(shown.empty() ? "" : "|").append(word);
  return shown;
}

TEST(LineBreaks, ComeOnlyBetweenWords) {
  EXPECT_EQ(pieces_of(" It cost $43,000 for well-known and/or 3.5%"),
            " It| cost| $43,000| for| well-known| and/or| 3.5%");
  EXPECT_EQ(pieces_of("Il dit : « c'est vrai ! » Non ?"), "Il| dit :| « c'est| vrai ! »| Non ?");
  EXPECT_EQ(pieces_of("- Yes. - No - never"), "- Yes.| - No -| never");
  EXPECT_EQ(pieces_of("東京、「大学」です。"), "東京、|「大学」|です。");
  EXPECT_EQ(pieces_of("สวัสดีครับ"), "สวัสดี|ครับ");
  EXPECT_EQ(pieces_of("안녕하세요 여러분"), "안녕하세요| 여러분");
  EXPECT_EQ(pieces_of("10\u00a0km"), "10\u00a0km");
  EXPECT_EQ(pieces_of("extraordinarily\u00a0complicated\u00a0sentences\u00a0indeed"),
            "extraordinarily|\u00a0complicated\u00a0sentences\u00a0indeed");
  EXPECT_EQ(display_width("a語e\u0301"), 4);
}

TEST(BroadcastLayout, BreaksAtSentencesAndClausesAndKeepsAnArticleWithItsNoun) {
  EXPECT_THAT(texts_of(speech_of("When the long winter was finally gone, the farmers went out to "
                                 "look at the damage. / Most of the "
                                 "fences had fallen into the river.")),
              ElementsAre("When the long winter was finally gone,",
                          "the farmers went out\nto look at the damage.",
                          "Most of the fences had fallen\ninto the river."));
}

TEST(BroadcastLayout, NeverBreaksInsideWhatTheModelGaveInParts) {
  EXPECT_THAT(
      texts_of(speech_of("Paid $43 +,000 c +'est", 1), {.max_line_width = 4, .max_line_count = 1}),
      ElementsAre("Paid", "$43,000", "c'est"));
}

TEST(BroadcastLayout, GoesByTheLanguageOfTheText) {
  const std::string sentence = "+今日は +天気が +良いので +公園へ +散歩に +行きます。";
  EXPECT_THAT(texts_of(speech_of(sentence, 1, "ja")),
              ElementsAre("今日は天気が良いので\n公園へ散歩に行きます。"));
  EXPECT_THAT(texts_of(speech_of("It is a fine day for a walk in the park.", 0.4, "ja")),
              ElementsAre("It is a fine day for a walk in the park."));
}

TEST(BroadcastLayout, EndsACueAtASilenceAndAtAChangeOfSpeaker) {
  EXPECT_THAT(texts_of(speech_of("We went | | | home early")),
              ElementsAre("We went", "home early"));
  Transcript talk = speech_of("Are you there / yes I am");
  EXPECT_THAT(texts_of(talk), ElementsAre("Are you there yes I am"));
  talk.segments[1].speaker = "Ann";
  EXPECT_THAT(texts_of(talk), ElementsAre("Are you there", "yes I am"));
}

TEST(BroadcastLayout, StretchesCuesIntoFreeTime) {
  using Times = std::pair<int64_t, int64_t>;
  EXPECT_THAT(times_of(speech_of("Yes. | | | | | | | | | No.", 0.2)),
              ElementsAre(Times(0, 834), Times(2000, 2834)));
  // A short gap is closed.
  EXPECT_THAT(times_of(speech_of("Yes. | | | | | No.", 0.2)),
              ElementsAre(Times(0, 1116), Times(1200, 2034)));
  // A quick reply starts early.
  Transcript talk = speech_of("| | | Yes. / And then we left.", 0.5);
  talk.segments[1].speaker = "Ann";
  EXPECT_THAT(times_of(talk), ElementsAre(Times(1082, 1916), Times(2000, 4500)));
}

TEST(BroadcastLayout, CountsTheCuesThatAreTooFastInOneWarning) {
  std::vector<std::string> warnings;
  WriterOptions options{.on_warning = [&](const std::string& line) { warnings.push_back(line); }};
  const Transcript talk = speech_of("Extraordinarily complicated sentences. | | | | | | Fine.");
  texts_of(talk, options);
  EXPECT_THAT(warnings, testing::IsEmpty());
  options.max_reading_speed = 10;
  texts_of(talk, options);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("1 of 2 cues")));
}

TEST(BroadcastLayout, NeedsNoWords) {
  Transcript talk = speech_of("One two | | | three four");
  const auto with_words = times_of(talk);
  put_words_away(talk.segments[0]);
  talk.has_words = false;
  EXPECT_EQ(times_of(talk), with_words);
  talk.segments[0].text = " One 2 three, four";
  EXPECT_EQ(times_of(talk), with_words);
  EXPECT_THAT(texts_of(talk), ElementsAre("One 2", "three, four"));
}

TEST(BroadcastLayout, KeepsToItsLimitsAndShowsEveryWord) {
  check_property([] {
    std::string text = "Well";
    for (int count = *rc::gen::inRange(0, 80); count > 0; --count) {
      text += *rc::gen::element<std::string>(" the", " of", " house", " remarkable", " end.",
                                             " then,", " |", " | | | |", " / So", " 語", " +語。",
                                             " <i>", " a&b");
    }
    const Transcript talk = speech_of(text, *rc::gen::element(0.1, 0.3, 0.9));
    const WriterOptions options{.max_line_width = *rc::gen::element(0, 24, 60),
                                .max_line_count = *rc::gen::inRange(0, 4),
                                .max_cue = *rc::gen::element(0.0, 3.0)};
    for (const Format format : {Format::srt, Format::vtt}) {
      std::string shown;
      double free_from = 0;
      for (const ScriptLine& cue : parse_script(format_transcript(talk, format, options)).lines) {
        RC_ASSERT(*cue.start >= free_from);
        RC_ASSERT(*cue.end > *cue.start);
        RC_ASSERT(*cue.end - *cue.start < (options.max_cue > 0 ? 3.001 : 7.001));
        RC_ASSERT(std::ranges::count(cue.cue->markup, '\n') <
                  (options.max_line_count > 0 ? options.max_line_count : 2));
        free_from = *cue.end;
        shown += cue.text;
      }
      std::string said = talk.text;
      std::erase(said, ' ');
      std::erase(shown, ' ');
      RC_ASSERT(shown == said);
    }
    for (const std::string& cue : texts_of(talk, options)) {
      std::istringstream lines(cue);
      for (std::string line; std::getline(lines, line);)
        RC_ASSERT(display_width(line) <=
                  (options.max_line_width > 0 ? options.max_line_width : 42));
    }
  });
}

TEST(SubtitleFormats, LrcAndAssTimeEachWordAndKeepTextText) {
  Transcript talk = speech_of(R"(| [00:09] {\an8} end)", 0.5);
  talk.segments[0].speaker = "A,B";
  EXPECT_EQ(format_transcript(talk, Format::lrc),
            "[00:00.50]A,B: [\u206000:09] {\\an8} end\n[00:02.50]\n");
  EXPECT_THAT(format_transcript(talk, Format::lrc, {.highlight_words = true}),
              HasSubstr(" <00:01.50>end\n"));
  EXPECT_THAT(format_transcript(talk, Format::ass),
              testing::EndsWith("Dialogue: 0,0:00:00.50,0:00:02.50,Default,A\u201aB,0,0,0,,A,B: "
                                "{\\k50}[00:09]{\\k50} \\{\\\u2060an8\\}{\\k50} end\n"));
}

}  // namespace
}  // namespace melisma::test
