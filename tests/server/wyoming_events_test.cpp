#include <gmock/gmock.h>

#include "property.h"
#include "server/wyoming_reading.h"

namespace melisma::serve {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(WyomingEvents, AreReadBackFromPiecesOfAnySize) {
  check_property([] {
    std::vector<std::string> events(*rc::gen::inRange(0, 5));
    std::string bytes;
    for (std::string& event : events) {
      const std::string text = *rc::gen::element<std::string>("", "\n", "{\"", "é");
      bytes += event = WyomingEvent{text, {{text, text}}, *rc::gen::string<std::string>()}.bytes();
    }
    RC_ASSERT(read_events(bytes, *rc::gen::inRange<size_t>(1, 100)) == events);
  });
}

TEST(WyomingEvents, LaterDataIsMergedOverThatOfTheLine) {
  EXPECT_THAT(read_events(R"({"type":"a","data":{"b":1,"c":1},"data_length":7})"
                          "\n"
                          R"({"c":2})",
                          3),
              ElementsAre(WyomingEvent{"a", {{"b", 1}, {"c", 2}}}.bytes()));
}

TEST(WyomingEvents, WhatIsMalformedOrTooLargeIsRefusedBeforeItHasAllCome) {
  const std::pair<std::string, const char*> cases[] = {
      {"GET / HTTP/1.1\n", "not a JSON object"},
      {"{}\n", "type: is required"},
      {"{\"type\":\"a\",\"data\":[]}\n", "data: expected an object"},
      {"{\"type\":\"a\",\"payload_length\":-1}\n", "payload_length"},
      {"{\"type\":\"a\",\"payload_length\":5000000}\n", "payload_length"},
      {"{\"type\":\"a\",\"data_length\":70000}\n", "data_length"},
      {std::string(70'000, ' '), "over 64 KiB"},
      {"{\"a\":" + std::string(20, '[') + "\n", "16 levels"}};
  for (const auto& [bytes, cause] : cases)
    EXPECT_THAT(read_events(bytes, 1000), ElementsAre(HasSubstr(cause)));
}

}  // namespace
}  // namespace melisma::serve
