// Forms made of awkward pieces are written, then read back in pieces of any size.
#include <gmock/gmock.h>

#include <cstring>

#include "property.h"
#include "server/form_reading.h"

namespace melisma::serve {
namespace {

using Strings = std::vector<std::string>;

const std::string kBoundary = "a:b";

std::string any_text(const Strings& pieces, int most) {
  std::string text;
  for (int count = *rc::gen::inRange(0, most + 1); count > 0; --count)
    text += *rc::gen::elementOf(pieces);
  return text;
}

/// Often nearly a delimiter, but never one.
std::string any_value() {
  return any_text({"\r\n", "\r", "--", "\r\n--a:", "x--a:b", "\r\n\r\n", {'\0'}, "\xff", "word"},
                  8);
}

std::string part(const std::string& parameters, const std::string& value) {
  return "--a:b\r\nContent-Disposition: form-data; " + parameters + "\r\n\r\n" + value + "\r\n";
}

/// Ends with its last boundary.
std::string any_body(Reading& expected) {
  std::string body = any_text({"preamble", "\r\n", "--a"}, 3);
  for (int count = *rc::gen::inRange(0, 6); count > 0; --count) {
    if (!expected.form.filename && *rc::gen::arbitrary<bool>()) {
      expected.form.filename = any_text({"a", ";", " name=", "é"}, 4);
      expected.file = any_value();
      body += part("filename=\"" + *expected.form.filename + "\"; name=file", expected.file);
    } else {
      const FormField field{any_text({"key", "[a]", "_"}, 3), any_value()};
      body += part("name=\"" + field.name + any_text({"[]"}, 1) + '"', field.value);
      expected.form.fields.push_back(field);
    }
  }
  return body + "--a:b--";
}

size_t any_piece_size() { return *rc::gen::element(1, 2, 3, 5, 7, 8, 50, 10'000); }

TEST(Form, IsReadAsItWasWritten) {
  check_property([] {
    Reading expected;
    std::string body = any_body(expected);
    body += any_text({"\r\n", "--a:b", "epilogue"}, 3);
    RC_ASSERT(read_form(body, kBoundary, any_piece_size()) == expected);
  });
}

TEST(Form, IsRefusedWhereverItIsCutOff) {
  check_property([] {
    Reading unused;
    std::string body = any_body(unused);
    body.resize(*rc::gen::inRange<size_t>(0, body.size()));
    RC_ASSERT(read_form(body, kBoundary, any_piece_size()).refusal.find("cut off") !=
              std::string::npos);
  });
}

TEST(Form, DamageMeansTheSameHoweverItArrives) {
  check_property([] {
    Reading unused;
    std::string body = any_body(unused);
    for (int count = 0; count < 3; ++count) {
      const size_t at = *rc::gen::inRange<size_t>(0, body.size() + 1);
      const size_t length = *rc::gen::inRange(0, 4);
      body.replace(at, length, any_text({"\"", "\\", ";", "\r\n", "\r\n--a:b", "--"}, 2));
    }
    RC_ASSERT(read_form(body, kBoundary, any_piece_size()) ==
              read_form(body, kBoundary, body.size()));
  });
}

TEST(Form, LimitsAreExact) {
  const auto refusal = [](const std::string& parts) {
    return read_form(parts + "--a:b--", kBoundary, 1000).refusal;
  };
  const std::string most = part("name=a", std::string(FormReader::kMaxTextBytes, 'x'));
  EXPECT_EQ(refusal(most + part("name=file", "x")), "");
  EXPECT_EQ(refusal(most + part("name=b", "x")), "b: the text fields hold over 65536 bytes");
  const size_t room = (8 << 10) - std::strlen("\r\nContent-Disposition: form-data; \r\n\r\n");
  EXPECT_EQ(refusal(part(std::string(room, 'x'), "")), "");
  EXPECT_THAT(refusal(part(std::string(room + 1, 'x'), "")), testing::HasSubstr("do not end"));
}

}  // namespace
}  // namespace melisma::serve
