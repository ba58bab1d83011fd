// An input is a saved transcript, which is written in every format.
#include "fuzz/fuzz.h"
#include "melisma/writers.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace melisma;
  fuzz::may_refuse(ErrorKind::text, [&] {
    const Transcript transcript = parse_transcript(fuzz::as_text(data, size), "input");
    for (const std::string_view name : kFormatNames) {
      for (const bool highlights : {false, true})
        format_transcript(transcript, format_named(name), {.highlight_words = highlights});
    }
  });
  return 0;
}
