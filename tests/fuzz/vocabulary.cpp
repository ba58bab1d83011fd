#include "fuzz/fuzz.h"
#include "models/whisper/vocabulary_files.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace melisma;
  using namespace whisper;
  const ModelFile file("input", fuzz::as_text(data, size));
  for (const auto format : {VocabularyFormat::vocab_json, VocabularyFormat::tokenizer_json}) {
    fuzz::may_refuse(ErrorKind::model, [&] { read_vocabulary(file, format, fuzz::kJsonTokens); });
  }
  return 0;
}
