#include <nlohmann/json.hpp>

#include "melisma/text.h"
#include "property.h"

namespace melisma {
namespace {

std::string encoded(char32_t code) {
  const int trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  std::string bytes(1, static_cast<char>("\x00\xC0\xE0\xF0"[trailing] | code >> (6 * trailing)));
  for (int i = trailing - 1; i >= 0; --i) bytes += static_cast<char>(0x80 | (code >> (6 * i) & 63));
  return bytes;
}

TEST(Strip, TakesWhatPythonCountsAsWhitespace) {
  std::u32string from_start;
  std::u32string from_end;
  for (char32_t code = 0; code < 0x20000; ++code) {
    if (strip_start(encoded(code)).empty()) from_start += code;
    if (strip("é" + encoded(code)) == "é") from_end += code;
  }
  EXPECT_EQ(from_start,
            U"\t\n\v\f\r\x1c\x1d\x1e\x1f \u0085\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005"
            U"\u2006\u2007\u2008\u2009\u200a\u2028\u2029\u202f\u205f\u3000");
  EXPECT_EQ(from_end, from_start);
}

TEST(Strip, LeavesTheMiddleAndBrokenCharacters) {
  EXPECT_EQ(strip({}), "");
  EXPECT_EQ(strip(" \u3000\n"), "");
  EXPECT_EQ(strip("\u00a0 a b\u2028\t"), "a b");
  EXPECT_EQ(strip_start("  a "), "a ");
  EXPECT_EQ(strip(" \xA0\xE2\x80 "), "\xA0\xE2\x80");
  EXPECT_EQ(strip("\x85"), "\x85");
}

TEST(Utf8Repair, ReplacesAsPythonDoes) {
  EXPECT_EQ(replace_invalid_utf8({}), "");
  EXPECT_EQ(replace_invalid_utf8("\xF0\x9F\x8E!\xE2\x99"), "\uFFFD!\uFFFD");
  EXPECT_EQ(replace_invalid_utf8("\xED\xA0\x80"), "\uFFFD\uFFFD\uFFFD");
  EXPECT_EQ(replace_invalid_utf8("\xC0\x80\xF4\x90"), "\uFFFD\uFFFD\uFFFD\uFFFD");
  const std::string valid = std::string("\uFEFFé\U0001F3B5\uFFFF") + '\0';
  EXPECT_EQ(replace_invalid_utf8(valid), valid);
}

TEST(Utf8Repair, AgreesWithAnotherImplementationOfTheRule) {
  using nlohmann::json;
  const std::string edges =
      "a\x7F\x80\x8F\x90\x9F\xA0\xBF\xC0\xC2\xDF\xE0\xE1\xED\xEF\xF0\xF1\xF4\xF5\xFF";
  check_property([&] {
    const auto bytes = *rc::gen::container<std::string>(rc::gen::elementOf(edges));
    const json other =
        json::parse(json(bytes).dump(-1, ' ', false, json::error_handler_t::replace));
    RC_ASSERT(replace_invalid_utf8(bytes) == other.get<std::string>());
  });
}

}  // namespace
}  // namespace melisma
