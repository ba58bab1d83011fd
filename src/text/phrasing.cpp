#include "text/phrasing.h"

#include <algorithm>
#include <array>
#include <map>
#include <unordered_map>

#include "melisma/text.h"
#include "text/letters.h"
#include "text/sentences.h"

namespace melisma {
namespace {

enum class WordClass : uint8_t { other, determiner, link, helper };

/// Each list has a space after every word.
struct SmallWords {
  std::string_view language;
  std::string_view determiners;  ///< Articles and possessives.
  std::string_view links;        ///< Prepositions and conjunctions.
  std::string_view helpers;      ///< Subjects, auxiliaries and negations.
};

constexpr auto kSmallWords = std::to_array<SmallWords>({
    {"en", "a an the my your his its our their every ",
     "about above across after against along although among and around as at because before behind "
     "below beneath beside between beyond but by despite during for from if in inside into like "
     "near nor of on onto or over since so than that though through throughout to toward towards "
     "under unless until upon via when where whereas whether which while who whose with within "
     "without yet ",
     "i we he she they am is are was were be been has have had will would shall should can could "
     "may might must do does did not no this these those her very more most some any each such "
     "i'm we're they're it's don't doesn't didn't can't won't "},
    {"de",
     "der die das den dem des ein eine einen einem einer eines kein keine keinen mein meine meinen "
     "dein deine seine seinen seiner ihre ihren ihrer unser unsere ",
     "aber als am an auf aus bei beim bis dass denn durch für gegen hinter im in ins mit nach "
     "neben "
     "ob obwohl oder ohne seit sondern sowie über um und unter vom von vor während wegen weil wenn "
     "wie zu zum zur zwischen ",
     "ich du er wir man sehr diese dieser dieses diesen "},
    {"nl", "de het een mijn jouw onze hun ",
     "aan als bij dat door en in maar met naar of om omdat onder op over tegen tot tussen uit van "
     "voor want zonder te ",
     "ik jij hij wij we deze die heel "},
    {"sv", "en ett min mitt din ditt vår deras ",
     "att av efter eller för från genom i med mellan men mot och om på som till under utan vid "
     "över ",
     "jag du han hon vi är har ska kan "},
    {"fr",
     "le la les un une des du mon ma mes ton ta tes son sa ses notre nos votre vos leurs ce cet "
     "cette ces ",
     "à après au aux avant avec car chez comme contre dans de depuis donc dont en entre et lorsque "
     "mais ni ou où par parce pendant pour quand que qui sans selon si sous sur vers ",
     "je tu il elle on nous vous ils elles ne se me est sont a ont très plus "},
    {"es", "el la los las un una unos unas mi mis tu tus su sus nuestro nuestra ",
     "a al ante aunque bajo como con contra cuando de del desde donde durante e en entre hacia "
     "hasta ni o para pero por porque que según si sin sino sobre tras u y ",
     "no se me te lo le es son ha han está muy más este esta estos estas "},
    {"pt", "o a os as um uma uns umas meu minha seu sua seus suas nosso nossa ",
     "à ao aos às até com como contra da das de desde do dos e em entre mas na nas nem no nos ou "
     "para pela pelo por porque quando que se sem sobre ",
     "eu ele ela não é são tem muito mais este esta esse essa "},
    {"it", "il lo la i gli le un uno una mio mia suo sua nostro nostra ",
     "a ad ai al alla alle che come con da dal dalla degli dei del della delle di e ed fra in ma "
     "nei nel nella o per perché quando se senza su sul sulla tra ",
     "io non si mi ti ci è sono ha hanno molto più questo questa "},
    {"pl", "",
     "a ale bez bo czy dla do i lub na nad o od oraz po pod przed przez przy u w we z za ze że ",
     "nie bardzo "},
    {"ru", "",
     "а без в во для до если за и из или к как когда на над но о об от перед по под при с со у "
     "через что чтобы ",
     "я мы он она они не очень "},
    {"ar", "", "أن أو إلى إن بين ثم حتى على عن في لكن مع من و ", "لا لم لن قد "},
    {"zh", "",
     "与 與 为 為 从 從 以及 但 但是 向 和 因为 因為 在 如果 对 對 将 將 所以 或 把 给 給 而 被 ",
     "一 一个 一個 不 很 这 這 那 "},
    {"th", "", "กับ ของ จาก ซึ่ง ที่ หรือ เพราะ เพื่อ แต่ และ ใน ", "การ ความ จะ ไม่ "},
});

using WordClasses = std::unordered_map<std::string_view, WordClass>;

const std::map<std::string_view, WordClasses>& word_classes() {
  static const auto kClasses = [] {
    std::map<std::string_view, WordClasses> all;
    for (const auto& [language, determiners, links, helpers] : kSmallWords) {
      using enum WordClass;
      for (auto [list, kind] :
           {std::pair(determiners, determiner), {links, link}, {helpers, helper}}) {
        for (; !list.empty(); list.remove_prefix(list.find(' ') + 1))
          all[language].emplace(list.substr(0, list.find(' ')), kind);
      }
    }
    return all;
  }();
  return kClasses;
}

WordClass class_of(const Word& word, const WordClasses& classes) {
  std::string_view text = strip(word.text);
  text.remove_prefix(leading_punctuation(text));
  const auto found = classes.find(with_initial(LetterCase::lower, text));
  return found == classes.end() ? WordClass::other : found->second;
}

/// Whether the next word is an ending or a particle, or the two are one loan word.
bool leans_back(const Word& before, const Word& after) {
  const auto is_katakana = [](char32_t code) { return code >= U'ァ' && code <= U'ー'; };
  const char32_t first = first_character(after.text);
  const char32_t last = last_character(before.text);
  return (first >= U'ぁ' && first <= U'ゖ' && first != U'お' && first != U'ご') ||
         (is_katakana(last) && is_katakana(first)) ||
         (last >= U'0' && last <= U'9' && first != U' ') ||
         (display_width(after.text) == 2 &&
          std::u32string_view(U"的了着著过過们們吗嗎呢吧地得").find(first) !=
              std::u32string_view::npos);
}

ptrdiff_t count_small_words(std::span<const Word> words, const WordClasses& classes) {
  return std::ranges::count_if(
      words, [&](const Word& word) { return class_of(word, classes) != WordClass::other; });
}

}  // namespace

std::string_view guess_language(std::span<const Word> words) {
  constexpr size_t kEnough = 60;
  std::pair<ptrdiff_t, std::string_view> best{0, ""};
  for (const auto& [language, classes] : word_classes()) {
    const ptrdiff_t count =
        count_small_words(words.first(std::min(kEnough, words.size())), classes);
    if (count > best.first) best = {count, language};
  }
  return best.second;
}

bool is_english(std::span<const Word> words) {
  return 4 * count_small_words(words, word_classes().at("en")) > std::ssize(words) &&
         guess_language(words) == "en";
}

double cost_of_break(const Word& before, const Word& after, std::string_view language) {
  constexpr double kClearPause = 0.8;
  static const WordClasses kNone;
  if (ends_sentence(before, after)) return 0;
  if (is_abbreviation(before.text)) return 12;
  const double haste = std::clamp(1 - (after.start - before.end) / kClearPause, 0.5, 1.0);
  const auto found = word_classes().find(language);
  const WordClasses& classes = found == word_classes().end() ? kNone : found->second;
  if (ends_clause(before.text) || ends_sentence(before.text)) {
    const Word bare{before.text.substr(0, trailing_punctuation(before.text))};
    const WordClass kind = class_of(bare, classes);
    return kind == WordClass::determiner ? 8 : kind == WordClass::link ? 3 : haste;
  }
  const WordClass kind = class_of(before, classes);
  if (kind != WordClass::other)
    return kind == WordClass::determiner ? 20 : kind == WordClass::link ? 16 : 7;
  if (leans_back(before, after)) return 16;
  const char32_t last = last_character(before.text);
  const bool closes_phrase = (last >= U'ぁ' && last <= U'ゖ') || last == U'的' ||
                             (is_unspaced(last) && after.text.starts_with(' '));
  const WordClass next = class_of(after, classes);
  if (closes_phrase || next == WordClass::link)
    return (strip(after.text) == "of" ? 4 : 2.2) * haste;
  const bool is_name = initial_case(before.text) == LetterCase::upper &&
                       initial_case(after.text) == LetterCase::upper;
  return (next != WordClass::other ? 3.5 : is_name ? 8 : 5) * haste;
}

}  // namespace melisma
