#include "models/whisper/tokenizer.h"

#include "fuzz/fuzz.h"
#include "support/random_model.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace melisma;
  using namespace whisper;
  static const Tokenizer kTokenizer(test::synthetic_tokens(51866), 51866);
  const std::string_view text = fuzz::as_text(data, size);
  fuzz::may_refuse(ErrorKind::invalid_argument,
                   [&] { fuzz::require(kTokenizer.decode(kTokenizer.encode(text)) == text); });

  // The same bytes as ids, of one byte and of two: whatever they spell must be valid text.
  std::vector<int32_t> ids(data, data + size);
  for (size_t i = 0; i + 1 < size; i += 2) ids.push_back(read_unaligned<uint16_t>(&text[i]));
  kTokenizer.encode(kTokenizer.decode(ids));
  return 0;
}
