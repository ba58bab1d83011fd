// An input is a text to align. It is aligned with some of its own lines, and written in every
// format.
#include "fuzz/fuzz.h"
#include "melisma/writers.h"
#include "text/retiming.h"
#include "text/script_alignment.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace melisma;
  fuzz::may_refuse(ErrorKind::text, [&] {
    const auto script = std::make_shared<Script>(parse_script(fuzz::as_text(data, size)));
    Transcript transcript{.duration = 1e6, .has_words = true, .layout = Layout::lines};
    for (size_t i = 0; i < script->lines.size(); i += 1 + i % 2) {
      const std::string& text = script->lines[i].text;
      const auto start = static_cast<double>(3 * i);
      transcript.segments.push_back({.text = text, .words = spread_words(text, start, start + 2)});
    }
    transcript.segments =
        align_script(ScriptIndex(script), {transcript.segments, {}, transcript.duration},
                     [](const std::string&) {});
    fuzz::require(transcript.segments.size() == script->lines.size());
    for (const std::string_view name : kFormatNames)
      format_transcript(transcript, format_named(name));
  });
  return 0;
}
