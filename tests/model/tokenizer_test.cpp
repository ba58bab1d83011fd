#include "models/whisper/tokenizer.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <future>

#include "melisma/error.h"
#include "models/whisper/byte_pairs.h"
#include "property.h"
#include "support/random_model.h"

namespace melisma::test {
namespace {

using namespace whisper;

using Ids = std::vector<int32_t>;

const Tokenizer& synthetic() {
  static const Tokenizer kTokenizer(synthetic_tokens(51866), 51866);
  return kTokenizer;
}

/// Byte-pair encoding as it is defined: merge the leftmost pair of lowest id until none is left.
Ids encode_plainly(const std::string& piece, const std::vector<std::string>& tokens) {
  const auto id_of = [&](const std::string& bytes) {
    return static_cast<int32_t>(std::ranges::find(tokens, bytes) - tokens.begin());
  };
  if (id_of(piece) < std::ssize(tokens)) return {id_of(piece)};
  Ids ids;
  for (const char byte : piece) ids.push_back(id_of({byte}));
  while (true) {
    std::pair<int32_t, size_t> best = {tokens.size(), 0};
    for (size_t i = 0; i + 1 < ids.size(); ++i) {
      best = std::min(best, {id_of(tokens[ids[i]] + tokens[ids[i + 1]]), i});
    }
    if (best.first == std::ssize(tokens)) return ids;
    ids[best.second] = best.first;
    ids.erase(ids.begin() + best.second + 1);
  }
}

TEST(SpecialTokens, FollowFromTheSizeOfTheVocabulary) {
  const auto ids = [](int vocabulary) {
    const SpecialTokens s(vocabulary);
    return Ids{s.multilingual, s.end,       s.first_language, s.language_count,
               s.translate,    s.no_speech, s.first_timestamp};
  };
  EXPECT_EQ(ids(51864), (Ids{0, 50256, 50258, 99, 50357, 50361, 50363}));
  EXPECT_EQ(ids(51865), (Ids{1, 50257, 50259, 99, 50358, 50362, 50364}));
  EXPECT_EQ(ids(51866), (Ids{1, 50257, 50259, 100, 50359, 50363, 50365}));
}

TEST(Tokenizer, SpellsSpecialTokensAndOmitsTimestamps) {
  EXPECT_EQ(synthetic().decode(Ids{50258, 50358, 50359, 50365, 'a', 51865, 50257}),
            "<|startoftranscript|><|yue|><|translate|>a<|endoftext|>");
}

TEST(Tokenizer, RefusesWrongInput) {
  for (const char* text : {"\xFF", "fine until \xE2\x99", "\xED\xA0\x80"}) {
    EXPECT_THROW(synthetic().encode(text), Error);
  }
  EXPECT_THROW(synthetic().decode(Ids{-1}), Error);
  EXPECT_THROW(Tokenizer(synthetic_tokens(51864), 51865), Error);
  EXPECT_THROW(Tokenizer(std::vector<std::string>(50257, "a"), 51865), Error);
}

TEST(Tokenizer, EncodesNothingAndOneHugeWord) {
  EXPECT_EQ(synthetic().encode(""), Ids{});
  std::vector<std::string> tokens = synthetic_tokens(51865);
  tokens[300] = "aa";
  tokens[301] = "aaaa";
  EXPECT_EQ(Tokenizer(tokens, 51865).encode(std::string(200'000, 'a')), Ids(50'000, 301));
}

TEST(Tokenizer, SplitsLongRunsOfEveryClassOnSeveralThreads) {
  std::vector<std::future<bool>> round_trips;
  for (const std::string unit : {" ", "\u3000", "7", "!", "世"}) {
    round_trips.push_back(std::async(std::launch::async, [unit] {
      std::string text;
      while (text.size() < 100'000) text += unit;
      text += "a";
      return synthetic().decode(synthetic().encode(text)) == text;
    }));
  }
  for (auto& round_trip : round_trips) EXPECT_TRUE(round_trip.get());
}

TEST(TokenizerProperty, AnyTextComesBackFromTextTokens) {
  const std::vector<std::string> atoms = {" ", "\n", "\u00A0", "a", "bc", " kl",  "'s",    "'",
                                          "7", "é",  "世",     "♪", "🎵", {'\0'}, "<|en|>"};
  check_property([&] {
    std::string text;
    for (const auto& atom :
         *rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(atoms))) {
      text += atom;
    }
    const Ids ids = synthetic().encode(text);
    RC_ASSERT(std::ranges::all_of(ids, [](int32_t id) { return id < synthetic().special().end; }));
    RC_ASSERT(synthetic().decode(ids) == text);
  });
}

TEST(TokenizerProperty, AnyTokensGiveValidText) {
  check_property([] {
    const auto id = rc::gen::oneOf(rc::gen::inRange(0, 256), rc::gen::inRange(50250, 50370));
    const std::string text =
        synthetic().decode(*rc::gen::container<Ids>(rc::gen::resize(rc::kNominalSize, id)));
    RC_ASSERT(synthetic().decode(synthetic().encode(text)) == text);  // encode checks the UTF-8.
  });
}

TEST(TokenizerProperty, MergesFollowTheDefinitionInAnyVocabulary) {
  check_property([] {
    const auto letter = rc::gen::element('a', 'b', 'c');
    const auto word = rc::gen::mapcat(rc::gen::inRange<size_t>(2, 5), [=](size_t length) {
      return rc::gen::container<std::string>(length, letter);
    });
    std::vector<std::string> tokens = *rc::gen::container<std::vector<std::string>>(word);
    tokens.insert(tokens.end(), {"a", "b", "c"});
    const auto piece = *rc::gen::nonEmpty(rc::gen::container<std::string>(letter));
    Ids ids;
    BytePairs(tokens).encode(piece, ids);
    RC_ASSERT(ids == encode_plainly(piece, tokens));
  });
}

}  // namespace
}  // namespace melisma::test
