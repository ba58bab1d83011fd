// An input is the value of Retry-After, a new line, and that of RateLimit.
#include "io/hub/retry.h"

#include "fuzz/fuzz.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace melisma;
  constexpr std::time_t kNow = 1'445'412'480;
  const std::string_view text = fuzz::as_text(data, size);
  const size_t line_end = text.find('\n');
  const std::string retry_after(text.substr(0, line_end));
  const std::optional wait =
      hub::asked_wait(retry_after, std::string(text.substr(line_end + 1)), kNow);
  fuzz::require(!wait || wait->count() >= 0);
  // RateLimit counts only where Retry-After says nothing.
  const std::optional alone = hub::asked_wait(retry_after, "", kNow);
  fuzz::require(!alone || alone == wait);
  return 0;
}
