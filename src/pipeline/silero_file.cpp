#include "pipeline/silero_file.h"

#ifdef __APPLE__
#define MELISMA_CONSTANTS "__TEXT,__const"
#else
#define MELISMA_CONSTANTS ".rodata"
#endif

// The assembler takes the file as it is, so no source is generated. The labels are local.
asm(".pushsection " MELISMA_CONSTANTS R"(
  .balign 64
melisma_silero_begin:
  .incbin ")" MELISMA_SILERO_FILE R"("
melisma_silero_end:
  .popsection
)");

namespace melisma {

[[gnu::visibility("hidden")]] extern const char kSileroBegin[] asm("melisma_silero_begin");
[[gnu::visibility("hidden")]] extern const char kSileroEnd[] asm("melisma_silero_end");

std::string_view silero_file() { return {kSileroBegin, kSileroEnd}; }

}  // namespace melisma
