// The decisions about a window, as tables: its review, its language, and its prompt.
#include "pipeline/review.h"

#include <gmock/gmock.h>

#include "models/whisper/tokenizer.h"
#include "pipeline/doubtful_text.h"
#include "pipeline/language_tracker.h"
#include "pipeline/prompt_effects.h"
#include "pipeline/timed_words.h"
#include "support/random_model.h"

namespace melisma::test {
namespace {

using testing::ElementsAre;

constexpr std::pair<std::string_view, bool Evidence::*> kFields[] = {
    {"no_speech", &Evidence::no_speech},
    {"unsure", &Evidence::unsure},
    {"repeats", &Evidence::repeats},
    {"voiced", &Evidence::voiced},
    {"overflows", &Evidence::overflows},
    {"recites", &Evidence::recites},
    {"misses", &Evidence::misses_speech},
    {"doubts", &Evidence::doubts_shortcuts},
    {"hesitant", &Evidence::doubts_thinning},
    {"background", &Evidence::is_background},
    {"harmed", &Evidence::prompt_harmed},
    {"+full", &Evidence::can_encode_in_full},
    {"+louder", &Evidence::can_amplify},
    {"+language", &Evidence::has_rival_language},
    {"+halve", &Evidence::can_halve},
    {"+split", &Evidence::can_split_at_lost_speech},
    {"+odd", &Evidence::can_split_at_odd_segment},
    {"+warm", &Evidence::can_warm}};

TEST(Review, FollowsTheTable) {
  using enum Verdict;
  const std::pair<std::string_view, Verdict> table[] = {
      {"voiced +full +louder +halve +split +warm", keep},
      {"voiced no_speech +full", keep},  // Probable text outweighs that.
      {"voiced doubts +full +louder +split +warm", encode_in_full},
      {"voiced doubts +louder +split +warm", keep},
      {"voiced hesitant +full +louder +warm", encode_unthinned},
      {"voiced hesitant doubts +full", encode_in_full},
      {"voiced hesitant unsure +full", encode_in_full},
      {"voiced harmed", without_prompt},
      {"voiced +language", other_language},
      {"voiced +odd +louder", split_at_odd_segment},
      {"voiced misses +odd +split", split_at_lost_speech},

      {"no_speech unsure +full +louder +warm", drop},
      {"voiced no_speech unsure misses +full +louder +halve +split +warm", encode_in_full},
      {"voiced no_speech unsure misses +louder +halve +split +warm", louder},
      {"voiced no_speech unsure misses +halve +split +warm", split_at_lost_speech},
      {"voiced no_speech unsure misses +halve +warm", report},

      {"voiced unsure +language +full", other_language},
      {"voiced unsure +full +louder +warm", encode_in_full},
      {"voiced unsure +louder +warm", louder},
      {"voiced unsure +halve +split +warm", warmer},
      {"voiced unsure +halve +split", keep_the_best},
      {"voiced unsure background +full +warm", encode_in_full},
      {"voiced unsure background misses +split +warm", report},

      {"overflows +full +halve +warm", halve},
      {"voiced repeats +full +halve +warm", halve},
      {"voiced recites +full +halve +warm", halve},
      {"voiced recites +warm", keep},
      {"voiced repeats +warm", warmer},

      {"voiced misses +full +louder +split +warm", split_at_lost_speech},
      {"voiced misses +full +louder +warm", encode_in_full},
      {"voiced misses +louder +warm", louder},
      {"voiced misses +warm", keep_the_best},

      // All that sequential mode asks.
      {"overflows +warm", keep},
      {"repeats +warm", warmer},
      {"unsure +warm", warmer},
      {"unsure", keep_the_best}};
  for (const auto& [facts, verdict] : table) {
    Evidence evidence;
    for (const auto& [name, field] : kFields)
      evidence.*field = facts.find(name) != std::string_view::npos;
    EXPECT_EQ(review(evidence), verdict) << facts;
  }
}

TEST(Review, GivesUpNoSpeechWhileAShortcutIsLeftAndAsksForNothingThatIsNot) {
  for (uint32_t bits = 0; bits < 1U << std::size(kFields); ++bits) {
    Evidence e;
    for (size_t i = 0; i < std::size(kFields); ++i) e.*kFields[i].second = (bits >> i & 1U) != 0;
    const bool has_remedy = e.can_encode_in_full || e.can_amplify || e.has_rival_language;
    const bool allowed[] = {!e.unsure && !e.repeats && !e.misses_speech,
                            !e.voiced,
                            !has_remedy,
                            !has_remedy,
                            e.prompt_harmed,
                            e.doubts_thinning,
                            e.can_encode_in_full,
                            e.can_amplify,
                            e.has_rival_language,
                            e.can_warm && !has_remedy,
                            e.can_halve,
                            e.can_split_at_lost_speech && e.misses_speech,
                            e.can_split_at_odd_segment};
    ASSERT_TRUE(allowed[static_cast<size_t>(review(e))]) << bits;
  }
}

/// Sentences of ten words, each word of 0.3 s and one token with its sentence's log-probability.
std::vector<AlignedWord> sentences_with(std::initializer_list<float> logprobs) {
  std::vector<AlignedWord> words;
  for (const float logprob : logprobs) {
    for (int i = 0; i < 10; ++i) {
      const double start = 0.3 * static_cast<double>(words.size());
      const char* text = i == 0 ? " One" : (i == 9 ? " end." : " word");
      words.push_back({{text, start, start + 0.3}, start, 0, {0}, {logprob}});
    }
  }
  return words;
}

TEST(DoubtfulText, TheLeastProbableOfSeveralSegmentsIsOdd) {
  const auto odd = find_odd_segment(sentences_with({-0.5, -0.9, -0.01}));
  EXPECT_EQ(odd.value_or(FrameRange()), (FrameRange{300, 600}));
  EXPECT_FALSE(find_odd_segment(sentences_with({-0.2, -0.01})));
  EXPECT_FALSE(find_odd_segment(sentences_with({-0.9})));
}

TEST(DoubtfulText, PartsDoNotWinByALittleOrByLeavingWordsOut) {
  const std::vector<AlignedWord> whole = sentences_with({-0.5, -0.1});
  EXPECT_TRUE(is_better(sentences_with({-0.1, -0.1}), whole));
  EXPECT_FALSE(is_better(sentences_with({-0.48, -0.1}), whole));
  EXPECT_FALSE(is_better(sentences_with({-0.01}), whole));
  EXPECT_FALSE(is_better({}, whole));
}

/// Words of three tokens, of which those that are `?` are improbable.
std::vector<AlignedWord> doubted(const std::string& text) {
  std::vector<AlignedWord> words = timed_words(text);
  for (AlignedWord& word : words) {
    word.tokens.resize(3);
    word.probability = word.text == " ?" ? 0.6 : 0.98;
  }
  return words;
}

TEST(DoubtfulText, ARunOfImprobableWordsIsGibberishEvenAmongProbableOnes) {
  const auto runs_in = [](const std::string& text) {
    return GibberishFinder().find(doubted(text), 1000);
  };
  EXPECT_THAT(runs_in("a a ? ? a ? ? ? a a a a a a a a ? a"), ElementsAre(FrameRange{1100, 1400}));
  EXPECT_THAT(runs_in("? ? ? a a a a ? a ? a ? a ? a ? a"), ElementsAre());
  EXPECT_THAT(runs_in("? ? | | | | ? ?"), ElementsAre());
}

TEST(DoubtfulText, GibberishIsFoundAcrossSmallWindows) {
  GibberishFinder finder;
  EXPECT_THAT(finder.find(doubted("? ?"), 0), ElementsAre());
  EXPECT_THAT(finder.find(doubted("? ?"), 150), ElementsAre(FrameRange{0, 250}));
  EXPECT_THAT(finder.find(doubted("a"), 300), ElementsAre());
}

constexpr int kEnglish = 0;
constexpr int kGerman = 1;
constexpr int kWelsh = 2;

/// The language leads both others by these log-odds.
LanguageScores leading(int language, float lead) {
  LanguageScores scores(3, -lead);
  scores[language] = 0;
  return scores;
}

LanguageDecision hear(LanguageTracker& tracker, int language, float lead, double seconds) {
  return tracker.decide({leading(language, lead), {}}, nearest_frame(seconds));
}

TEST(LanguageTracker, FollowsClearSpeechButNoAccentOrShortReply) {
  LanguageTracker tracker;
  EXPECT_TRUE(hear(tracker, kEnglish, 6, 25).is_settled);
  for (int window = 0; window < 5; ++window)
    EXPECT_EQ(hear(tracker, kWelsh, 2, 25).choice.index, kEnglish);
  EXPECT_TRUE(hear(tracker, kWelsh, 2, 25).rival_is_a_fallback);
  const LanguageDecision reply = hear(tracker, kGerman, 12, 1);
  EXPECT_EQ(reply.choice.index, kEnglish);
  EXPECT_FALSE(reply.rival);

  const LanguageDecision clear = hear(tracker, kGerman, 7, 10);
  EXPECT_EQ(clear.choice.index, kGerman);
  EXPECT_FALSE(clear.rival);
  EXPECT_EQ(hear(tracker, kEnglish, 3, 1).choice.index, kGerman);
  EXPECT_EQ(hear(tracker, kEnglish, 3, 10).choice.index, kEnglish);

  const LanguageDecision narrow = hear(tracker, kWelsh, 4, 10);
  EXPECT_EQ(narrow.choice.index, kWelsh);
  EXPECT_EQ(narrow.rival.value().index, kEnglish);
}

TEST(LanguageTracker, AWeakOpeningBindsNothing) {
  LanguageTracker tracker;
  EXPECT_FALSE(hear(tracker, kWelsh, 1, 20).is_settled);
  EXPECT_EQ(hear(tracker, kEnglish, 2, 20).choice.index, kEnglish);
  EXPECT_TRUE(could_be(kEnglish, {leading(kWelsh, 1), {}}, 2000));
  EXPECT_FALSE(could_be(kEnglish, {leading(kWelsh, 6), {}}, 2000));
}

TEST(LanguageChanges, LieBetweenStretchesThatAreClearlyApart) {
  const std::vector<FrameRange> stretches = {{0, 400}, {440, 900}, {1000, 1400}, {1420, 1900}};
  const auto changes = [&](const std::vector<LanguageScores>& scores) {
    return language_changes({leading(kEnglish, 2), scores}, stretches);
  };
  const LanguageScores english = leading(kEnglish, 6);
  const LanguageScores german = leading(kGerman, 7);
  EXPECT_THAT(changes({english, english, german, german}), ElementsAre(950));
  EXPECT_THAT(changes({english, german, german, english}), ElementsAre(420, 1410));
  EXPECT_THAT(changes({english, leading(kWelsh, 5), english, english}), ElementsAre());
  EXPECT_THAT(changes({leading(kWelsh, 2), english, english, english}), ElementsAre());
}

constexpr std::string_view kPrompt = " Maarika Duguid, kubectl";

TEST(Prompt, HarmsByLosingOrAddingWordsOrPunctuation) {
  const std::string plain = "Well, I think we are ready to begin. My name is Dugard, by the way.";
  const auto harm = [&](const std::string& prompted) {
    return harm_of_prompt(timed_words(plain), timed_words(prompted), kPrompt);
  };
  EXPECT_EQ(harm("Well, I think we are ready to begin. My name is Duguid, by the way."),
            PromptHarm::none);
  EXPECT_EQ(harm("well i think we are ready to begin my name is Duguid by the way"),
            PromptHarm::lost_punctuation);
  EXPECT_EQ(harm(""), PromptHarm::wrong_words);
  EXPECT_EQ(harm("Maarika Duguid, kubectl"), PromptHarm::wrong_words);
  EXPECT_EQ(harm("Well, I think we are ready to begin."), PromptHarm::wrong_words);
  EXPECT_EQ(harm(plain + " Maarika Duguid"), PromptHarm::wrong_words);
}

TEST(Prompt, GivesItsSpellingsToTheSameSpeechAndNothingElse) {
  const whisper::Tokenizer tokenizer(synthetic_tokens(51865), 51865);
  const auto merged = [&](const std::string& plain, const std::string& prompted) {
    std::string text;
    for (const Word& word :
         with_prompted_terms(timed_words(plain), timed_words(prompted), kPrompt, tokenizer)) {
      text += word.text;
    }
    return text;
  };
  EXPECT_EQ(merged("Ask Marika, then run cube control.", "ask Maarika then ran kubectl"),
            " Ask Maarika, then ran kubectl.");
  EXPECT_EQ(merged("So ask duguid. He knows.", "so ask Duguid she knows"),
            " So ask Duguid. He knows.");
  EXPECT_EQ(merged("Yes, thanks.", "Maarika Duguid"), " Yes, thanks.");
  EXPECT_EQ(merged("Yes, thanks.", "Yes, thanks. Maarika"), " Yes, thanks.");
}

}  // namespace
}  // namespace melisma::test
