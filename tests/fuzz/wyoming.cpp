// An input is what a client sends.
#include "fuzz/fuzz.h"
#include "server/wyoming_reading.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace melisma;
  const std::string_view bytes = fuzz::as_text(data, size);
  fuzz::require(serve::read_events(bytes, size) == serve::read_events(bytes, 1 + size % 17));
  return 0;
}
