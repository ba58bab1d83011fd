// An input is a Content-Type, a new line, and a body.
#include "fuzz/fuzz.h"
#include "server/form_reading.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace melisma;
  const std::string_view text = fuzz::as_text(data, size);
  const size_t line_end = text.find('\n');
  std::string boundary;
  try {
    boundary = serve::form_boundary(text.substr(0, line_end));
  } catch (const serve::ApiError&) {
    return 0;
  }
  const std::string_view body = text.substr(line_end + 1);
  const serve::Reading whole = serve::read_form(body, boundary, size);
  fuzz::require(whole.file.size() <= body.size());
  fuzz::require(whole == serve::read_form(body, boundary, 1 + size % 17));
  return 0;
}
