#include "text/languages.h"

#include <algorithm>
#include <cctype>
#include <string>

#include "text/language_tag.h"

namespace melisma {

const std::array<Language, 100> kLanguages = {{
    {"en", "english"},        {"zh", "chinese"},     {"de", "german"},        {"es", "spanish"},
    {"ru", "russian"},        {"ko", "korean"},      {"fr", "french"},        {"ja", "japanese"},
    {"pt", "portuguese"},     {"tr", "turkish"},     {"pl", "polish"},        {"ca", "catalan"},
    {"nl", "dutch"},          {"ar", "arabic"},      {"sv", "swedish"},       {"it", "italian"},
    {"id", "indonesian"},     {"hi", "hindi"},       {"fi", "finnish"},       {"vi", "vietnamese"},
    {"he", "hebrew"},         {"uk", "ukrainian"},   {"el", "greek"},         {"ms", "malay"},
    {"cs", "czech"},          {"ro", "romanian"},    {"da", "danish"},        {"hu", "hungarian"},
    {"ta", "tamil"},          {"no", "norwegian"},   {"th", "thai"},          {"ur", "urdu"},
    {"hr", "croatian"},       {"bg", "bulgarian"},   {"lt", "lithuanian"},    {"la", "latin"},
    {"mi", "maori"},          {"ml", "malayalam"},   {"cy", "welsh"},         {"sk", "slovak"},
    {"te", "telugu"},         {"fa", "persian"},     {"lv", "latvian"},       {"bn", "bengali"},
    {"sr", "serbian"},        {"az", "azerbaijani"}, {"sl", "slovenian"},     {"kn", "kannada"},
    {"et", "estonian"},       {"mk", "macedonian"},  {"br", "breton"},        {"eu", "basque"},
    {"is", "icelandic"},      {"hy", "armenian"},    {"ne", "nepali"},        {"mn", "mongolian"},
    {"bs", "bosnian"},        {"kk", "kazakh"},      {"sq", "albanian"},      {"sw", "swahili"},
    {"gl", "galician"},       {"mr", "marathi"},     {"pa", "punjabi"},       {"si", "sinhala"},
    {"km", "khmer"},          {"sn", "shona"},       {"yo", "yoruba"},        {"so", "somali"},
    {"af", "afrikaans"},      {"oc", "occitan"},     {"ka", "georgian"},      {"be", "belarusian"},
    {"tg", "tajik"},          {"sd", "sindhi"},      {"gu", "gujarati"},      {"am", "amharic"},
    {"yi", "yiddish"},        {"lo", "lao"},         {"uz", "uzbek"},         {"fo", "faroese"},
    {"ht", "haitian creole"}, {"ps", "pashto"},      {"tk", "turkmen"},       {"nn", "nynorsk"},
    {"mt", "maltese"},        {"sa", "sanskrit"},    {"lb", "luxembourgish"}, {"my", "myanmar"},
    {"bo", "tibetan"},        {"tl", "tagalog"},     {"mg", "malagasy"},      {"as", "assamese"},
    {"tt", "tatar"},          {"haw", "hawaiian"},   {"ln", "lingala"},       {"ha", "hausa"},
    {"ba", "bashkir"},        {"jw", "javanese"},    {"su", "sundanese"},     {"yue", "cantonese"},
}};

std::optional<int> find_language(std::string_view code_or_name) {
  static constexpr std::array<Language, 16> kAliases = {{
      {"no", "nb"},  // These four are what tags call them.
      {"jw", "jv"},
      {"tl", "fil"},
      {"zh", "cmn"},
      {"my", "burmese"},
      {"ca", "valencian"},
      {"nl", "flemish"},
      {"ht", "haitian"},
      {"lb", "letzeburgesch"},
      {"ps", "pushto"},
      {"pa", "panjabi"},
      {"ro", "moldavian"},
      {"ro", "moldovan"},
      {"si", "sinhalese"},
      {"es", "castilian"},
      {"zh", "mandarin"},
  }};
  const auto look_up = [](std::string_view wanted) -> std::optional<int> {
    if (const auto* alias = std::ranges::find(kAliases, wanted, &Language::name);
        alias != kAliases.end()) {
      wanted = alias->code;
    }
    const auto* found = std::ranges::find_if(kLanguages, [&](const Language& language) {
      return language.code == wanted || language.name == wanted;
    });
    if (found == kLanguages.end()) return {};
    return static_cast<int>(found - kLanguages.begin());
  };
  std::string wanted(code_or_name);
  for (char& c : wanted) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (const std::optional<int> index = look_up(wanted)) return index;
  return look_up(parse_language_tag(wanted).language);
}

std::string english_name(int index) {
  std::string name(kLanguages.at(index).name);
  name[0] = static_cast<char>(name[0] - 'a' + 'A');
  return name;
}

}  // namespace melisma
